/* SPDX-License-Identifier: MIT */
/*
 * How the client of a service domain gets the calls that are not made by a rewritten glibc. It runs
 * with the router disabled, and its functions have the contract of memsc_route().
 */
#ifndef MEMSC_DIVERT_H
#define MEMSC_DIVERT_H

#include <stdbool.h>

typedef bool memsc_diverter(long nr, const long args[6], const volatile int *stop, long *result);

/* Exported by the patched musl, which offers it every call once it is set. */
extern __attribute__((visibility("default"))) memsc_diverter *__memsc_diverter;

/* The client's. To libmemsc it is null unless `memsc run` has loaded the client. */
__attribute__((__weak__, visibility("default"))) memsc_diverter memsc_domain_divert;

#endif
