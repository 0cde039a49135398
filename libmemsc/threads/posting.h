/* SPDX-License-Identifier: MIT */
/* A run queue's ring: fibers post their calls there, and completions queue them again. */
#ifndef MEMSC_POSTING_H
#define MEMSC_POSTING_H

#include "scheduler.h"

/* For the monitor, which owns the rings. */
memsc_hidden bool memsc_ring_open(struct runqueue *rq);

/*
 * Makes a call and parks until it has ended, which it is made to do early by a
 * signal or @deadline. Returns the entry's last state, and leaves its result in
 * the fiber.
 */
memsc_hidden unsigned int memsc_ring_call(struct memsc_fiber *self, long nr, const long args[6],
					  moment_t deadline);

/* Runs the batch, if any, and collects completions. Holds the lock, but not throughout. */
memsc_hidden void memsc_ring_serve(struct runqueue *rq, struct carrier *carrier);

/* Without the lock. */
memsc_hidden void memsc_ring_enter(struct runqueue *rq, struct carrier *carrier, unsigned int flags,
				   unsigned int wakes, moment_t deadline);

/* How to count a call that a ring has made. A batch ring makes it in a carrier's trap. */
static inline unsigned int ring_outcome(void)
{
	return memsc_scheduler.batches ? MEMSC_TRAP_BATCHED : MEMSC_FORWARDED;
}

static inline unsigned int summary_words(const struct runqueue *rq)
{
	return (read_once(rq->ring.slots) - 1) / (64 * 64) + 1;
}

static inline bool ring_has_work(const struct runqueue *rq)
{
	const struct memsc_control *control = rq->ring.control;

	for (unsigned int word = 0; word < summary_words(rq); word++)
		if (read_once(control->done_summary[word]))
			return true;
	return read_once(control->runnable) || read_once(rq->unsubmitted);
}

#endif
