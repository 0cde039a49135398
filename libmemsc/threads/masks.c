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

void memsc_mask_set(struct carrier *carrier, signals_t mask)
{
	memsc_mask_change(SIG_SETMASK, mask);
	clear_bits(carrier->scheduler.deferred, mask);
	carrier->mask = mask;
}

void memsc_mask_block_all(struct carrier *carrier)
{
	if (carrier->mask != IDLE_MASK)
		memsc_mask_set(carrier, IDLE_MASK);
	write_once(carrier->mask_owner, NULL);
}

void memsc_mask_review(struct carrier *carrier)
{
	const struct memsc_fiber *fiber = carrier->mask_owner;

	if (!fiber || read_once(fiber->carrier) != carrier || (carrier->mask & ~IDLE_MASK))
		memsc_mask_block_all(carrier);
}

void memsc_mask_refresh(struct memsc_fiber *self)
{
	signals_t real = memsc_mask_change(SIG_BLOCK, 0);

	self->mask_stale = false;
	write_once(self->mask, real & ~read_once(self->deferred));
	self->carrier->mask = self->mask;
}

void memsc_mask_unblock_deferred(struct carrier *carrier)
{
	memsc_mask_change(SIG_UNBLOCK, exchange(carrier->scheduler.deferred, 0));
}

void memsc_mask_note_main(signals_t mask)
{
	struct scheduler *scheduler = &memsc_scheduler;

	if (exchange(scheduler->main_unblocked, ~mask) & mask & load(scheduler->unblocked))
		memsc_monitor_resume();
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
 * Once a program has blocked a signal in every thread, it counts on that signal
 * staying pending. An idle carrier with one of those threads' old masks could
 * die of it instead, and take the process along.
 */
static void recall_old_masks(struct memsc_fiber *self)
{
	moment_t until = memsc_now() + LONGEST_RECALL;

	while (mask_is_in_use(self) && memsc_now() < until) {
		for_each_runqueue(rq)
			if (read_once(rq->status) == RUNQUEUE_ASLEEP)
				memsc_runqueue_wake(rq);
		memsc_back_off();
	}
	self->moved = false;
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
