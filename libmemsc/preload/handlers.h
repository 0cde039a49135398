/* SPDX-License-Identifier: MIT */
/* glibc's ways to install a signal handler, made to pass the router while interposing. */
#ifndef MEMSC_PRELOAD_HANDLERS_H
#define MEMSC_PRELOAD_HANDLERS_H

#include <signal.h>

#include "symbols.h"

/* glibc keeps these two for itself. */
#define SIGCANCEL 32
#define SIGSETXID 33

memsc_hidden symbol_handler handlers_sigaction, handlers_signal, handlers_sysv_signal,
	handlers_sigset, handlers_siginterrupt;

#endif
