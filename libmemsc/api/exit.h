/* SPDX-License-Identifier: MIT */
/* A thread's end and exit() first finish ordered calls, as exit() flushes stdio's streams. */
#ifndef MEMSC_API_EXIT_H
#define MEMSC_API_EXIT_H

#include "ring.h"

/* For the owner. Returns when no ordered call is pending, or the next one waits for a peer. */
memsc_hidden void memsc_finish_ordered(struct memsc_ring *ring);

/*
 * The same for the calls that other threads have posted so far. Those threads go on running, and
 * may have fewer rights, so this only watches while their backends make the calls.
 */
memsc_hidden void memsc_finish_other_threads(void);

#endif
