/* SPDX-License-Identifier: MIT */
/*
 * Spin locks that a program makes for itself. The scheduler cannot see them, but
 * it sees their effect: stalls, in which a fiber runs until it loses its run queue,
 * while others wait. After several in a row, every fiber is treated for a while
 * as if it might hold such a lock.
 */
#ifndef MEMSC_STALLS_H
#define MEMSC_STALLS_H

#include "scheduler.h"

/* For the monitor, under the lock of a run queue that it is about to take from its holder. */
memsc_hidden void memsc_stalls_note(struct runqueue *rq);
/* For the monitor, after it has inspected the run queues. */
memsc_hidden void memsc_stalls_tick(void);

/* For a carrier whose fiber has come back to the scheduler, under a run queue's lock. */
static inline void stalls_end(struct carrier *carrier)
{
	if (read_once(carrier->stalled) && exchange(carrier->stalled, false))
		__atomic_sub_fetch(&memsc_scheduler.stalls.carriers, 1, __ATOMIC_RELAXED);
}

/* Such a fiber should not leave its carrier unless it has to wait. */
static inline bool may_hold_spin_lock(const struct memsc_fiber *self)
{
	return memsc_unlikely(self->spin_locks | read_once(memsc_scheduler.stalls.suspect_ticks));
}

#endif
