/* SPDX-License-Identifier: MIT */
/*
 * Finds symbols among the objects that glibc's loader started with. dlsym()
 * would take a lock, allocate, and free the text that dlerror() has returned.
 */
#ifndef MEMSC_PRELOAD_LOOKUP_H
#define MEMSC_PRELOAD_LOOKUP_H

#include <link.h>

#include "arch.h"

#ifdef __x86_64__
#define GLIBC_BASE "GLIBC_2.2.5"
#else
#define GLIBC_BASE "GLIBC_2.17"
#endif

/* The library itself; null unless glibc's loader has relocated it. */
memsc_hidden const struct link_map *lookup_self(void);

/* These return null if there is no such thing. */
memsc_hidden void *lookup_in(const struct link_map *map, const char *name, const char *version);
memsc_hidden void *lookup_first(const char *name, const char *version);
memsc_hidden void *lookup_next(const char *name, const char *version);
memsc_hidden const struct link_map *lookup_libc(void);

/* The library that has glibc's threads: libc, or before glibc 2.34 libpthread. */
memsc_hidden const struct link_map *lookup_libpthread(void);

#endif
