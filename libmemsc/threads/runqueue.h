/* SPDX-License-Identifier: MIT */
/* Who holds a run queue, and which fibers are queued there. */
#ifndef MEMSC_RUNQUEUE_H
#define MEMSC_RUNQUEUE_H

#include "scheduler.h"

/* From this many queued fibers on, it pays to wake a carrier for some of them. */
#define RUNQUEUE_SURPLUS 4

/* For a carrier's scheduler. Null if it has no run queue, or has lost it. */
memsc_hidden struct memsc_fiber *memsc_runqueue_next(struct carrier *carrier);

/* False if the run queue is not vacant. */
memsc_hidden bool memsc_runqueue_claim(struct runqueue *rq, struct carrier *carrier);
/* For a carrier that is about to block, or belongs to one fiber. */
memsc_hidden void memsc_runqueue_release(struct carrier *carrier);
/* Takes the lock of the run queue at which the running fiber should leave its work. */
memsc_hidden struct runqueue *memsc_runqueue_lock_home(struct memsc_fiber *self);

/* Gets a carrier to look at the run queue, from a caller that does not hold its lock. */
memsc_hidden void memsc_runqueue_wake(struct runqueue *rq);
/* Gets an idle run queue, if there is one, to take fibers from the others. */
memsc_hidden void memsc_runqueue_balance(bool eagerly);

/* The rest is under the run queue's lock. */
memsc_hidden void memsc_runqueue_disown(struct runqueue *rq);
memsc_hidden void memsc_runqueue_unlock_and_wake(struct runqueue *rq);

/* Drops the lock, for a caller that has given the run queue work. */
static inline void runqueue_unlock_with_work(struct runqueue *rq)
{
	if (memsc_likely(rq->status == RUNQUEUE_AWAKE))
		mutex_unlock(&rq->lock);
	else
		memsc_runqueue_unlock_and_wake(rq);
}

static inline void enqueue(struct runqueue *rq, struct memsc_fiber *fiber)
{
	fiber->next = NULL;
	if (rq->count)
		rq->last->next = fiber;
	else
		rq->first = fiber;
	rq->last = fiber;
	write_once(rq->count, rq->count + 1);
}

#endif
