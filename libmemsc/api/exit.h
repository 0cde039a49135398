/* SPDX-License-Identifier: MIT */
/* A thread's end, exit() and an exec first finish ordered calls, as exit() flushes stdio's streams. */
#ifndef MEMSC_API_EXIT_H
#define MEMSC_API_EXIT_H

#include "ring.h"

/* For the owner. Returns when no ordered call is pending, or the next one waits for a peer. */
memsc_hidden void memsc_finish_ordered(struct memsc_ring *ring);

/*
 * The same for the calls that other threads have posted so far. Those threads go on running, so
 * this only watches their backends, and makes the calls of a stream that has stalled.
 */
memsc_hidden void memsc_finish_other_threads(void);

/*
 * Does that for the calling thread's rings too, since it may be in a signal handler that has
 * interrupted the library. Does nothing in the child of a fork() or a vfork().
 */
memsc_hidden void memsc_finish_before_exec(void);

#endif
