// SPDX-License-Identifier: MIT
#include "parking.h"

#include "binding.h"
#include "deadlines.h"
#include "pending.h"
#include "masks.h"
#include "switch.h"

/*
 * A waker that is about to wait itself, as in a hand-off, is best followed on
 * its own seat. Only the seat's recent past can tell that it is.
 */
static struct seat *seat_for(struct memsc_fiber *fiber, struct memsc_fiber *waker)
{
	struct seat *near = waker ? waker->carrier->seat : NULL;

	return near && peek(near->brisk) && !peek(near->count) ? near : fiber->home;
}

void memsc_wake(struct memsc_fiber *fiber, struct memsc_fiber *waker)
{
	struct seat *seat;

	if (!mark_woken(fiber))
		return;
	seat = seat_for(fiber, waker);
	latch_take(&seat->latch);
	seat_enqueue(seat, fiber);
	seat_drop_with_work(seat);
}

/* The carrier's scheduler detaches the fiber, unless its state forbids that by then. */
static void switch_out(struct memsc_fiber *self)
{
	if (memsc_unlikely(self->mask_stale))
		memsc_mask_refresh(self);
	self->streak = 0;
	switch_fibers(self, &self->carrier->scheduler);
	if (memsc_unlikely(peek(self->carrier->scheduler.deferred)))
		memsc_mask_reopen(self->carrier);
}

static bool sleep_attached(struct memsc_fiber *self, moment_t deadline)
{
	unsigned int state = load(self->state);
	bool in_time = true;

	memsc_binding_settle(self);
	memsc_seat_give_up(self->carrier);
	if (!(state & FIBER_WOKEN) && replace(self->state, &state, state | FIBER_ASLEEP))
		in_time = memsc_sleep_on(&self->state, state | FIBER_ASLEEP, deadline);
	clear_bits(self->state, FIBER_ASLEEP | FIBER_WOKEN);
	return in_time;
}

static bool may_detach(struct memsc_fiber *self)
{
	unsigned int state = peek(self->state) & (FIBER_BOUND | FIBER_HELD);

	return memsc_likely(!state) || (state == FIBER_HELD && memsc_mail_let_go(self));
}

bool memsc_park(struct memsc_fiber *self, moment_t deadline)
{
	struct seat *seat;
	bool in_time;

	if (!may_detach(self))
		return sleep_attached(self, deadline);
	if (deadline == NEVER) {
		switch_out(self);
		return true;
	}
	seat = memsc_seat_choose(self);
	memsc_deadlines_add(&seat->timers, &self->timer, deadline);
	seat_drop_with_work(seat);

	switch_out(self);

	latch_take(&seat->latch);
	in_time = self->timer.deadline;
	if (in_time)
		memsc_deadlines_remove(&seat->timers, &self->timer);
	latch_drop(&seat->latch);
	return in_time;
}

bool memsc_yield(struct memsc_fiber *self)
{
	const struct seat *seat = self->home;
	bool others = peek(seat->count);

	self->streak = 0;
	if ((others || peek(seat->in_flight) || peek(seat->timers)) && may_detach(self)) {
		self->yielding = true;
		switch_out(self);
		self->yielding = false;
	}
	return others;
}
