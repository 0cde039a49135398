/* SPDX-License-Identifier: MIT */
/* A run queue's ring: fibers post their calls there, and completions queue them again. */
#ifndef MEMSC_POSTING_H
#define MEMSC_POSTING_H

#include "runqueue.h"

/* For the monitor, which owns the rings. False if there is none that fibers can use. */
memsc_hidden bool memsc_ring_open(struct runqueue *rq);

/*
 * Makes a call and parks until it has ended, which it is made to do early by a
 * signal or @deadline. Returns the entry's last state, and leaves its result in
 * the fiber.
 */
memsc_hidden unsigned int memsc_ring_call(struct memsc_fiber *self, long nr, const long args[6],
					  __u64 deadline);

/* Runs the batch, if any, and collects completions. Holds the lock, but not throughout. */
memsc_hidden void memsc_ring_serve(struct runqueue *rq, struct carrier *carrier);

/* Enters the ring with these MEMSC_ENTER_* flags. The run queue's lock is not held. */
memsc_hidden void memsc_ring_enter(struct runqueue *rq, struct carrier *carrier, unsigned int flags,
				   unsigned int wakes, __u64 deadline);

/* How to count a call that a ring has made. A batch ring makes it in a carrier's trap. */
static inline unsigned int ring_outcome(void)
{
	return memsc_scheduler.batches ? MEMSC_TRAP_BATCHED : MEMSC_FORWARDED;
}

/* How to count a call that traps because it need not wait. */
static inline unsigned int trap_outcome(void)
{
	return memsc_scheduler.batches ? MEMSC_BOUNCE_CROWDED : MEMSC_TRAP_ALONE;
}

/* Whether memsc_ring_serve() has anything to do. It needs no lock. */
static inline bool ring_has_work(const struct runqueue *rq)
{
	return memsc_queue_any_done(&rq->ring) || read_once(rq->ring.client.control->runnable) ||
	       read_once(rq->unsubmitted);
}

#endif
