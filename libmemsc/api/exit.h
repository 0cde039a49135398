/* SPDX-License-Identifier: MIT */
/* A thread's end, exit() and an exec first finish ordered and serial calls, as exit() flushes stdio. */
#ifndef MEMSC_API_EXIT_H
#define MEMSC_API_EXIT_H

#include "ring.h"

/* For the owner. Returns when no such call is pending, or each next one waits for a peer. */
memsc_hidden void memsc_finish_own(struct memsc_ring *ring);

/*
 * Finishes those that other threads have submitted so far. Those threads go on running,
 * so this watches their backends, and itself makes only the calls that have stalled.
 */
memsc_hidden void memsc_finish_other_threads(void);

#endif
