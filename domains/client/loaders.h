/* SPDX-License-Identifier: MIT */
/*
 * A dynamic loader that asks only the local kernel may find a library in the directory that a mount
 * hides. The program then ends, before that library's constructors run. glibc's loader always traps by
 * itself, and musl's until the client has started.
 */
#ifndef MEMSC_DOMAIN_LOADERS_H
#define MEMSC_DOMAIN_LOADERS_H

/* Checks the libraries that the program has started with. */
void loaders_check_musl(void);

/* The same, and each later one. Returns null, or why it cannot. */
const char *loaders_watch_glibc(void);

#endif
