// SPDX-License-Identifier: MIT
#include "masks.h"

#include "monitor_wake.h"
#include "runqueue.h"

/* A carrier that takes longer is stuck in a batch, and may be waiting for the very fiber. */
#define LONGEST_RECALL MEMSC_SECOND

void memsc_mask_set(struct carrier *carrier, signals_t mask)
{
	change_mask(SIG_SETMASK, mask);
	clear_bits(carrier->scheduler.deferred, mask);
	carrier->mask = mask;
}

void memsc_mask_block_all(struct carrier *carrier)
{
	if (carrier->mask != IDLE_MASK)
		memsc_mask_set(carrier, IDLE_MASK);
	if (exchange(carrier->mask_owner, NULL))
		announce_change();
}

void memsc_mask_review(struct carrier *carrier)
{
	const struct memsc_fiber *fiber = carrier->mask_owner;

	if (!fiber || read_once(fiber->carrier) != carrier || (carrier->mask & ~IDLE_MASK))
		memsc_mask_block_all(carrier);
}

void memsc_mask_refresh(struct memsc_fiber *self)
{
	signals_t real = change_mask(SIG_BLOCK, 0);

	self->mask_stale = false;
	write_once(self->mask, real & ~read_once(self->deferred));
	self->carrier->mask = self->mask;
}

void memsc_mask_unblock_deferred(struct carrier *carrier)
{
	change_mask(SIG_UNBLOCK, exchange(carrier->scheduler.deferred, 0));
}

void memsc_mask_note_main(signals_t mask)
{
	struct scheduler *scheduler = &memsc_scheduler;

	if (exchange(scheduler->main_unblocked, ~mask) & mask & load(scheduler->unblocked))
		monitor_resume();
}

static bool mask_is_in_use(const struct memsc_fiber *self)
{
	bool in_use = false;

	mutex_lock(&memsc_scheduler.carriers_lock);
	for_each_carrier(carrier)
		in_use |= read_once(carrier->mask_owner) == self;
	mutex_unlock(&memsc_scheduler.carriers_lock);
	return in_use;
}

/*
 * Once a program has blocked a signal in every thread, it counts on that signal staying pending. An
 * idle carrier with one of those threads' old masks could die of it instead, and take the process
 * along. A carrier reviews its mask under its run queue's lock before it sleeps, so none is missed.
 */
static void recall_old_masks(struct memsc_fiber *self)
{
	self->moved = false;
	if (!mask_is_in_use(self))
		return;
	for_each_runqueue(rq) {
		mutex_lock(&rq->lock);
		if (rq->status == RUNQUEUE_ASLEEP)
			memsc_runqueue_unlock_and_wake(rq);
		else
			mutex_unlock(&rq->lock);
	}
	wait_for_change(!mask_is_in_use(self), memsc_deadline(LONGEST_RECALL));
}

void memsc_mask_changed(struct memsc_fiber *self)
{
	self->mask_stale = true;
	if (self->moved)
		recall_old_masks(self);
	if (self == memsc_scheduler.main_thread) {
		memsc_mask_refresh(self);
		memsc_mask_note_main(self->mask);
	}
}
