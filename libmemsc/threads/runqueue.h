/* SPDX-License-Identifier: MIT */
/*
 * A run queue holds the fibers that are ready, and the timers and the ring of those that wait. One
 * carrier at a time owns it and runs its fibers. There are as many as the user has asked for.
 */
#ifndef MEMSC_RUNQUEUE_H
#define MEMSC_RUNQUEUE_H

#include "carrier.h"
#include "queue.h"

enum runqueue_status {
	RUNQUEUE_UNOWNED,
	RUNQUEUE_ASLEEP,
	RUNQUEUE_NEEDS_CARRIER, /* unowned, with work to do; a carrier has been sent for */
	RUNQUEUE_AWAKE,
};

/* The lock guards all of it. */
struct runqueue {
	struct mutex lock;
	enum runqueue_status status;
	struct carrier *owner;
	struct memsc_list ready;
	unsigned int count; /* of @ready */
	unsigned int round; /* fibers to run before the ring has its turn */
	unsigned long progress;
	unsigned long progress_seen; /* by the monitor */
	unsigned int since_idle; /* fibers that have run since the owner last had none */
	bool short_runs; /* its fibers have lately run only for moments */
	bool eager; /* it may steal a fiber that is alone in its run queue */
	bool must_give_way; /* its owner is to move to a run queue that can get no carrier */
	struct memsc_timer *timers;

	struct memsc_queue ring;
	struct memsc_fiber **callers; /* by slot */
	unsigned int in_flight;
	bool unsubmitted; /* a batch ring has calls that nobody has entered for */
} __attribute__((aligned(64)));

#define for_each_runqueue(each)                                 \
	for (struct runqueue *each = memsc_scheduler.runqueues; \
	     each < memsc_scheduler.runqueues + memsc_scheduler.nr_runqueues; each++)

/* Makes @carrier the owner. False if there is one already. */
memsc_hidden bool memsc_runqueue_claim(struct runqueue *rq, struct carrier *carrier);
/* For a carrier that is about to block, or belongs to one fiber. */
memsc_hidden void memsc_runqueue_release(struct carrier *carrier);
/* Locks the run queue at which the running fiber should leave its call or timer. */
memsc_hidden struct runqueue *memsc_runqueue_lock_home(struct memsc_fiber *self);
/* Gets an idle run queue, if there is one, to take fibers from the others. */
memsc_hidden void memsc_runqueue_balance(bool eagerly);

/* For a spare: waits until it is given a run queue. False if it should exit instead. */
memsc_hidden bool memsc_runqueue_await(struct carrier *carrier);
/* False if there is no spare. The last counts only with @use_reserve. */
memsc_hidden bool memsc_runqueue_give_to_spare(struct runqueue *rq, bool use_reserve);
/* Makes the spares notice that the scheduler is closing. */
memsc_hidden void memsc_runqueue_dismiss_spares(void);

/* Ends the fiber's wait; see parking.h. @waker is the running fiber, or null. */
memsc_hidden void memsc_fiber_wake(struct memsc_fiber *fiber, struct memsc_fiber *waker);

/* True if the caller must queue the fiber. */
static inline bool mark_woken(struct memsc_fiber *fiber)
{
	unsigned int state = set_bits(fiber->state, FIBER_WOKEN);

	if (memsc_unlikely((state & (FIBER_ASLEEP | FIBER_WOKEN)) == FIBER_ASLEEP))
		wake_sleeper(&fiber->state);
	return (state & (FIBER_DETACHED | FIBER_WOKEN)) == FIBER_DETACHED;
}

/* The rest is for a holder of the run queue's lock. The first three drop it. */
memsc_hidden void memsc_runqueue_disown(struct runqueue *rq);
memsc_hidden void memsc_runqueue_unlock_and_wake(struct runqueue *rq);

/* For a caller that has given the run queue work. */
static inline void runqueue_unlock_with_work(struct runqueue *rq)
{
	if (memsc_likely(rq->status == RUNQUEUE_AWAKE))
		mutex_unlock(&rq->lock);
	else
		memsc_runqueue_unlock_and_wake(rq);
}

memsc_hidden void memsc_runqueue_set_status(struct runqueue *rq, enum runqueue_status status);

static inline void enqueue(struct runqueue *rq, struct memsc_fiber *fiber)
{
	memsc_list_append(&rq->ready, &fiber->link);
	write_once(rq->count, rq->count + 1);
}

/* As memsc_fiber_wake(), for a caller that sees to it that the run queue is served. */
static inline void wake_at(struct runqueue *rq, struct memsc_fiber *fiber)
{
	if (mark_woken(fiber))
		enqueue(rq, fiber);
}

#endif
