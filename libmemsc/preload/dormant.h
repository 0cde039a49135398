/* SPDX-License-Identifier: MIT */
/* What the library does while it is dormant: it defers sends, and sees what bears on that. */
#ifndef MEMSC_PRELOAD_DORMANT_H
#define MEMSC_PRELOAD_DORMANT_H

#include "symbols.h"

/* For any call that has failed its fast-path test, or has none. */
memsc_hidden symbol_handler dormant_serve;

/* Counts a call that passes no stub towards the thread's next review. */
memsc_hidden void dormant_count_call(void);

#endif
