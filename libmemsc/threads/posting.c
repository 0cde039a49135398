// SPDX-License-Identifier: MIT
#include "posting.h"

#include "changes.h"
#include "parking.h"

bool memsc_ring_open(struct runqueue *rq)
{
	unsigned int flags = MEMSC_RING_UNORDERED | MEMSC_RING_SHARED;
	__u16 *stack = reserve_memory(MEMSC_MAX_SLOTS * sizeof(*stack));

	if (memsc_scheduler.has_labels)
		flags |= MEMSC_RING_LABELS;
	if (memsc_scheduler.batches)
		flags |= MEMSC_RING_BATCH;
	else if (memsc_scheduler.settings.spin)
		flags |= MEMSC_RING_WATCHED;
	rq->callers = reserve_memory(MEMSC_MAX_SLOTS * sizeof(struct memsc_fiber *));
	if (!stack || !rq->callers || memsc_client_create(&rq->ring.client, flags, 1))
		return false;
	memsc_queue_init(&rq->ring, stack);
	/* Rights to protection keys are in a register, which the fibers of a carrier would share. */
	return !memsc_client_needs_keys(&rq->ring.client);
}

/* A slot is freed only here, so no bit of the completion map outlives its call. */
memsc_inline void complete(void *runqueue, unsigned int slot)
{
	struct runqueue *rq = runqueue;
	const struct memsc_entry *entry = &rq->ring.client.entries[slot];
	struct memsc_fiber *fiber = rq->callers[slot];
	unsigned int state = memsc_entry_state(entry);

	fiber->call_result = entry->result;
	memsc_queue_free(&rq->ring, slot);
	write_once(rq->in_flight, rq->in_flight - 1);
	/* Pairs with has_ended(). */
	store_release(fiber->call_state, state);
	wake_at(rq, fiber);
}

void memsc_ring_enter(struct runqueue *rq, struct carrier *carrier, unsigned int flags,
		      unsigned int wakes, __u64 deadline)
{
	int error;

	if (deadline != MEMSC_NEVER)
		flags |= MEMSC_ENTER_DEADLINE;
	write_once(carrier->may_stall, true);
	error = memsc_client_enter(&rq->ring.client, flags, wakes, deadline);
	write_once(carrier->may_stall, false);
	/* The program has closed the device behind the library's back. It may open again. */
	if (memsc_unlikely(error && error != -EINTR && error != -ETIMEDOUT))
		back_off();
}

void memsc_ring_serve(struct runqueue *rq, struct carrier *carrier)
{
	if (rq->unsubmitted || read_once(rq->ring.client.control->runnable)) {
		write_once(rq->unsubmitted, false);
		mutex_unlock(&rq->lock);
		memsc_ring_enter(rq, carrier, 0, 0, MEMSC_NEVER);
		mutex_lock(&rq->lock);
		/* A signal ends a batch early. */
		if (!memsc_queue_all_taken(&rq->ring))
			write_once(rq->unsubmitted, true);
	}
	memsc_queue_take_done(&rq->ring, complete, rq);
	announce_change();
}

static bool has_ended(const struct memsc_fiber *self)
{
	return __atomic_load_n(&self->call_state, __ATOMIC_ACQUIRE) != MEMSC_POSTED;
}

/* Cancels the call, and waits for its end. The lock keeps the slot from going to another call meanwhile. */
static void cancel(struct runqueue *rq, struct memsc_fiber *self, unsigned int slot)
{
	mutex_lock(&rq->lock);
	if (!has_ended(self))
		memsc_queue_cancel(&rq->ring, slot);
	mutex_unlock(&rq->lock);
	while (!has_ended(self))
		memsc_park(self, MEMSC_NEVER);
}

unsigned int memsc_ring_call(struct memsc_fiber *self, long nr, const long args[6], __u64 deadline)
{
	struct runqueue *rq = memsc_runqueue_lock_home(self);
	unsigned int slot;

	if (memsc_unlikely(read_once(memsc_scheduler.all_bound) ||
			   memsc_queue_reserve(&rq->ring))) {
		mutex_unlock(&rq->lock);
		self->call_result = MEMSC_BOUNCE_NO_WORKER;
		return MEMSC_BOUNCED;
	}
	self->call_state = MEMSC_POSTED;
	slot = memsc_queue_fill(&rq->ring, MEMSC_UNORDERED, nr, args, 0);
	rq->ring.client.entries[slot].label = self->tid;
	memsc_queue_post(&rq->ring, MEMSC_UNORDERED, slot);
	rq->callers[slot] = self;
	write_once(rq->in_flight, rq->in_flight + 1);
	write_once(rq->unsubmitted, memsc_scheduler.batches);
	runqueue_unlock_with_work(rq);
	if (!memsc_scheduler.batches && memsc_queue_submit(&rq->ring))
		memsc_client_enter(&rq->ring.client, 0, 0, 0);

	while (!has_ended(self)) {
		if (is_alerted(self) || read_once(memsc_scheduler.all_bound) ||
		    !memsc_park(self, deadline))
			cancel(rq, self, slot);
	}
	return self->call_state;
}
