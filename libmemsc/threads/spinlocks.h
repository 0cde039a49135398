/* SPDX-License-Identifier: MIT */
/*
 * Spin locks. A fiber that spins keeps the others of its run queue from running. So the holder of a
 * pthread spin lock does not yield, and traps instead of posting a call that need not wait. If it
 * parks, the fibers that wait for it yield.
 *
 * A lock that the program has made itself shows only as stalls: a fiber runs until it loses its run
 * queue, while others wait. After several in a row, every fiber is for a while treated as a holder.
 */
#ifndef MEMSC_SPINLOCKS_H
#define MEMSC_SPINLOCKS_H

#include "runqueue.h"

memsc_hidden void memsc_spin_lock_event(enum memsc_spin_lock_event event);

/* For the monitor, under the lock of a run queue that it is about to take from its owner. */
memsc_hidden void memsc_stalls_note(struct runqueue *rq);
/* For the monitor, after it has inspected the run queues. */
memsc_hidden void memsc_stalls_tick(void);

static inline bool may_hold_spin_lock(const struct memsc_fiber *self)
{
	return memsc_unlikely(self->spin_locks | read_once(memsc_scheduler.suspect_ticks));
}

#endif
