// SPDX-License-Identifier: MIT
#include "spinlocks.h"

#include "critical.h"
#include "parking.h"

/* Stalls are in a row if no more ticks than this lie between them. */
#define STALL_GAP 6
/* From the first of these counts on, each stall doubles the time for which all fibers are suspects. */
#define FEWEST_STALLS 3
#define MOST_STALLS 8

/* Under a filter every fiber is bound, and a signal in a critical section could be fatal. */
static void yield(struct memsc_fiber *self)
{
	if (is_bound(self) || !memsc_enter_scheduler())
		return;
	memsc_yield(self);
	memsc_leave_scheduler(self);
}

void memsc_spin_lock_event(enum memsc_spin_lock_event event)
{
	struct memsc_fiber *self = current_fiber();

	if (!self)
		return;
	switch (event) {
	case MEMSC_SPIN_LOCK_BUSY:
		yield(self);
		break;
	case MEMSC_SPIN_LOCK_TAKEN:
		self->spin_locks++;
		break;
	case MEMSC_SPIN_LOCK_RELEASED:
		/* The count may be zero, if the lock was taken by another thread than this. */
		self->spin_locks -= self->spin_locks > 0;
		if (self->streak > LONGEST_STREAK && !may_hold_spin_lock(self))
			yield(self);
		break;
	}
}

static bool runs_fiber(const struct carrier *carrier)
{
	const struct memsc_fiber *fiber = read_once(carrier->fiber);

	return fiber && read_once(fiber->carrier) == carrier &&
	       !(read_once(fiber->state) & FIBER_DETACHED);
}

static bool others_wait(void)
{
	for_each_runqueue(rq)
		if (read_once(rq->count) || read_once(rq->in_flight))
			return true;
	return false;
}

void memsc_stalls_note(struct runqueue *rq)
{
	struct scheduler *scheduler = &memsc_scheduler;

	if (!runs_fiber(rq->owner) || !others_wait())
		return;
	if (!exchange(rq->owner->stalled, true))
		add_to(scheduler->stalled_carriers, 1);
	if (scheduler->suspect_ticks)
		return;
	scheduler->ticks_since_stall = 0;
	scheduler->stalls_in_a_row += scheduler->stalls_in_a_row < MOST_STALLS;
	if (scheduler->stalls_in_a_row >= FEWEST_STALLS)
		write_once(scheduler->suspect_ticks, 2U << scheduler->stalls_in_a_row);
}

void memsc_stalls_tick(void)
{
	struct scheduler *scheduler = &memsc_scheduler;

	/* Fibers that spin without a run queue cause no more stalls, but still wait for the holder. */
	if (read_once(scheduler->stalled_carriers) >= FEWEST_STALLS)
		return;
	if (scheduler->suspect_ticks)
		write_once(scheduler->suspect_ticks, scheduler->suspect_ticks - 1);
	else if (++scheduler->ticks_since_stall > STALL_GAP)
		scheduler->stalls_in_a_row = 0;
}
