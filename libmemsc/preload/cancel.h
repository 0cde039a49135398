/* SPDX-License-Identifier: MIT */
/* Cancellation of threads while the library is interposing. */
#ifndef MEMSC_PRELOAD_CANCEL_H
#define MEMSC_PRELOAD_CANCEL_H

#include "symbols.h"

memsc_hidden void cancel_start(void);

/* offer_call() as a cancellation point. */
memsc_hidden bool cancel_offer(long nr, const long args[6], long *result);

memsc_hidden symbol_handler cancel_thread;

#endif
