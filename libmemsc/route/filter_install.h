/* SPDX-License-Identifier: MIT */
/* Installs a seccomp filter for the program, without letting it catch the router in a call. */
#ifndef MEMSC_FILTER_INSTALL_H
#define MEMSC_FILTER_INSTALL_H

#include "perthread.h"

/* Syscall user dispatch counts too: it would answer the router's own calls with SIGSYS. */
memsc_hidden bool memsc_installs_filter(long nr, const long args[2]);

/* Makes such a call, and returns its value. */
memsc_hidden long memsc_install_filter(struct memsc_thread *thread, long nr, const long args[6]);

#endif
