// SPDX-License-Identifier: MIT
#include "masks.h"

#include "carrier.h"
#include "monitor.h"
#include "runqueue.h"

/* A carrier that takes longer is stuck in a batch, and may be waiting for the very fiber. */
#define LONGEST_RECALL SECOND

signals_t memsc_mask_change(int how, signals_t signals)
{
	signals_t old = 0;

	memsc_trap(__NR_rt_sigprocmask, how, &signals, &old, sizeof(old));
	return old;
}

void memsc_mask_wear(struct carrier *carrier, signals_t mask)
{
	memsc_mask_change(SIG_SETMASK, mask);
	clear_bits(carrier->scheduler.deferred, mask);
	carrier->mask = mask;
}

void memsc_mask_close(struct carrier *carrier)
{
	if (carrier->mask != CLOSED_MASK)
		memsc_mask_wear(carrier, CLOSED_MASK);
	poke(carrier->wearing, NULL);
}

void memsc_mask_review(struct carrier *carrier)
{
	const struct memsc_fiber *fiber = carrier->wearing;

	if (!fiber || peek(fiber->carrier) != carrier || (carrier->mask & ~CLOSED_MASK))
		memsc_mask_close(carrier);
}

void memsc_mask_refresh(struct memsc_fiber *self)
{
	signals_t real = memsc_mask_change(SIG_BLOCK, 0);

	self->mask_stale = false;
	poke(self->mask, real & ~peek(self->deferred));
	self->carrier->mask = self->mask;
}

void memsc_mask_reopen(struct carrier *carrier)
{
	memsc_mask_change(SIG_UNBLOCK, exchange(carrier->scheduler.deferred, 0));
}

void memsc_mask_of_founder(signals_t mask)
{
	struct scheduler *scheduler = &memsc_scheduler;

	if (exchange(scheduler->founder_open, ~mask) & mask & load(scheduler->open))
		memsc_monitor_nudge();
}

static bool is_worn_elsewhere(const struct memsc_fiber *self)
{
	bool worn = false;

	latch_take(&memsc_scheduler.crew);
	for_each_carrier(carrier)
		worn |= peek(carrier->wearing) == self;
	latch_drop(&memsc_scheduler.crew);
	return worn;
}

/*
 * Once a program has blocked a signal in every thread, it counts on that signal
 * staying pending. An idle carrier with one of those threads' old masks could
 * die of it instead, and take the process along.
 */
static void recall_old_masks(struct memsc_fiber *self)
{
	moment_t until = memsc_now() + LONGEST_RECALL;

	while (is_worn_elsewhere(self) && memsc_now() < until) {
		for_each_seat(seat)
			if (peek(seat->status) == SEAT_ASLEEP)
				memsc_seat_rouse(seat);
		memsc_nap();
	}
	self->moved = false;
}

void memsc_mask_changed(struct memsc_fiber *self)
{
	self->mask_stale = true;
	if (self->moved)
		recall_old_masks(self);
	if (self == memsc_scheduler.founder) {
		memsc_mask_refresh(self);
		memsc_mask_of_founder(self->mask);
	}
}
