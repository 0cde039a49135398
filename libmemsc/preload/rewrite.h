/* SPDX-License-Identifier: MIT */
/* Applies a plan to the glibc that is loaded. */
#ifndef MEMSC_PRELOAD_REWRITE_H
#define MEMSC_PRELOAD_REWRITE_H

#include "arch.h"

/*
 * Returns null, or the reason why glibc was left as it is. Signals must be
 * blocked. With @counting, calls that always trap pass the router too.
 * @plans is the directory of plans, or null for the usual one.
 */
#ifdef __x86_64__
memsc_hidden const char *rewrite_libc(bool counting, const char *plans);
#else
#define rewrite_libc(counting, plans) "it works only on x86-64"
#endif

#endif
