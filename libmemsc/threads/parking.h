/* SPDX-License-Identifier: MIT */
/*
 * How a fiber waits and is woken. It says what it waits for, and then parks
 * until that holds; a waker makes it hold, and then wakes. Both change the
 * fiber's state with a full barrier, so one of them sees the other.
 */
#ifndef MEMSC_PARKING_H
#define MEMSC_PARKING_H

#include "runqueue.h"

/* A fiber that has trapped this often lets the others run. */
#define LONGEST_STREAK 32

/* Returns when woken, or for no reason. False if @deadline has passed. */
memsc_hidden bool memsc_park(struct memsc_fiber *self, moment_t deadline);
/* Lets the other fibers of the run queue run. False if it has none. */
memsc_hidden bool memsc_yield(struct memsc_fiber *self);
/* @waker is the running fiber, or null. */
memsc_hidden void memsc_wake(struct memsc_fiber *fiber, struct memsc_fiber *waker);

static inline bool is_alerted(const struct memsc_fiber *self)
{
	return read_once(self->state) & FIBER_ALERT;
}

/* True if the caller must queue the fiber. */
static inline bool mark_woken(struct memsc_fiber *fiber)
{
	unsigned int state = set_bits(fiber->state, FIBER_WOKEN);

	if (memsc_unlikely((state & (FIBER_ASLEEP | FIBER_WOKEN)) == FIBER_ASLEEP))
		wake_sleeper(&fiber->state);
	return (state & (FIBER_DETACHED | FIBER_WOKEN)) == FIBER_DETACHED;
}

/* For a holder of the run queue's lock, who will see to it that the run queue is served. */
static inline void wake_at(struct runqueue *rq, struct memsc_fiber *fiber)
{
	if (mark_woken(fiber))
		enqueue(rq, fiber);
}

#endif
