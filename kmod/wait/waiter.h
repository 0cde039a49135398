/* SPDX-License-Identifier: GPL-2.0 */
/* A waiter: the part of a job that sleeps without a thread, and that a wake-up puts on a run queue. */
#ifndef MEMSC_WAITER_H
#define MEMSC_WAITER_H

#include "ring/ring.h"

enum {
	MEMSC_WAITER_WOKEN, /* ready to run; or running, and must look again before it sleeps */
	MEMSC_WAITER_RUNNING,
	MEMSC_WAITER_ASLEEP,
};

struct memsc_waiter {
	struct list_head node; /* on @queue, or on a list of the thread that has the job */
	struct memsc_kring *ring;
	struct memsc_job_queue *queue; /* a batch ring's, or that of the pool that took the job */
	atomic_t state;
};

void memsc_waiter_wake(struct memsc_waiter *waiter);

/* Fully ordered: a wake-up for anything that the caller then fails to see makes the next sleep fail. */
static inline void memsc_waiter_run(struct memsc_waiter *waiter)
{
	atomic_xchg(&waiter->state, MEMSC_WAITER_RUNNING);
}

/* True if the waiter now belongs to whoever wakes it. False if it has been woken while it ran. */
static inline bool memsc_waiter_sleep(struct memsc_waiter *waiter)
{
	return atomic_cmpxchg(&waiter->state, MEMSC_WAITER_RUNNING, MEMSC_WAITER_ASLEEP) ==
	       MEMSC_WAITER_RUNNING;
}

#endif
