// SPDX-License-Identifier: MIT
#include "parking.h"

#include "masks.h"
#include "pending.h"
#include "switch.h"
#include "thread_table.h"

/* The carrier's scheduler detaches the fiber, unless its state forbids that by then. */
static void switch_out(struct memsc_fiber *self)
{
	if (memsc_unlikely(self->mask_stale))
		memsc_mask_refresh(self);
	self->streak = 0;
	switch_fibers(self, &self->carrier->scheduler);
	if (memsc_unlikely(read_once(self->carrier->scheduler.deferred)))
		memsc_mask_unblock_deferred(self->carrier);
}

static bool sleep_attached(struct memsc_fiber *self, __u64 deadline)
{
	unsigned int state = load(self->state);
	bool in_time = true;

	memsc_fiber_finish_binding(self);
	memsc_runqueue_release(self->carrier);
	if (!(state & FIBER_WOKEN) && compare_exchange(self->state, &state, state | FIBER_ASLEEP))
		in_time = sleep_on(&self->state, state | FIBER_ASLEEP, deadline);
	clear_bits(self->state, FIBER_ASLEEP | FIBER_WOKEN);
	return in_time;
}

static bool may_detach(struct memsc_fiber *self)
{
	unsigned int state = read_once(self->state) & (FIBER_BOUND | FIBER_PINNED);

	return memsc_likely(!state) || (state == FIBER_PINNED && memsc_unpin(self));
}

bool memsc_park(struct memsc_fiber *self, __u64 deadline)
{
	struct runqueue *rq;
	bool in_time;

	if (!may_detach(self))
		return sleep_attached(self, deadline);
	if (deadline == MEMSC_NEVER) {
		switch_out(self);
		return true;
	}
	rq = memsc_runqueue_lock_home(self);
	memsc_heap_add(&rq->timers, &self->timer, deadline);
	runqueue_unlock_with_work(rq);

	switch_out(self);

	mutex_lock(&rq->lock);
	in_time = self->timer.deadline;
	if (in_time)
		memsc_heap_remove(&rq->timers, &self->timer);
	mutex_unlock(&rq->lock);
	return in_time;
}

bool memsc_yield(struct memsc_fiber *self)
{
	const struct runqueue *rq = self->home;
	bool others = read_once(rq->count);

	self->streak = 0;
	if ((others || read_once(rq->in_flight) || read_once(rq->timers)) && may_detach(self)) {
		self->yielding = true;
		switch_out(self);
		self->yielding = false;
	}
	return others;
}
