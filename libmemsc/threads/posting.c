// SPDX-License-Identifier: MIT
#include "posting.h"

#include "parking.h"
#include "runqueue.h"

union slot {
	struct memsc_fiber *fiber;
	unsigned int next_free;
};

bool memsc_ring_open(struct runqueue *rq)
{
	unsigned int flags = MEMSC_RING_UNORDERED | MEMSC_RING_SHARED;

	if (memsc_scheduler.batches)
		flags |= MEMSC_RING_BATCH;
	else if (memsc_scheduler.settings.spin)
		flags |= MEMSC_RING_WATCHED;
	rq->tail = MEMSC_UNORDERED;
	rq->used_slots = MEMSC_STREAMS;
	rq->slots = memsc_reserve_memory(MEMSC_MAX_SLOTS * sizeof(*rq->slots));
	return rq->slots && !memsc_client_create(&rq->ring, flags, 1);
}

/* Returns 0 if there is none. */
static unsigned int take_slot(struct runqueue *rq)
{
	unsigned int slot = rq->free_slot;

	if (slot) {
		rq->free_slot = rq->slots[slot].next_free;
		return slot;
	}
	if (rq->used_slots == rq->ring.slots) {
		int slots =
			memsc_client_request(&rq->ring, MEMSC_IOC_GROW, (int)(2 * rq->ring.slots));

		if (slots < 0)
			return 0;
		write_once(rq->ring.slots, slots);
	}
	return rq->used_slots++;
}

static void complete(struct runqueue *rq, unsigned int slot)
{
	const struct memsc_entry *entry = &rq->ring.entries[slot];
	struct memsc_fiber *fiber = rq->slots[slot].fiber;
	unsigned int state = memsc_entry_state(entry);

	fiber->call_result = entry->result;
	rq->slots[slot].next_free = rq->free_slot;
	rq->free_slot = slot;
	write_once(rq->in_flight, rq->in_flight - 1);
	/* Pairs with has_ended(). */
	store_release(fiber->call_state, state);
	wake_at(rq, fiber);
}

#define for_each_bit(bit, word)                     \
	for (unsigned long rest##bit = (word), bit; \
	     rest##bit && (bit = __builtin_ctzl(rest##bit), true); rest##bit &= rest##bit - 1)

/* A slot is freed only here, so no bit outlives its call. */
static void harvest(struct runqueue *rq)
{
	__u64 *summary = rq->ring.control->done_summary;

	for (unsigned long i = 0; i < summary_words(rq); i++) {
		if (!read_once(summary[i]))
			continue;
		for_each_bit(word, exchange(summary[i], 0))
			for_each_bit(bit, exchange(rq->ring.done[i * 64 + word], 0))
				complete(rq, (i * 64 + word) * 64 + bit);
	}
}

void memsc_ring_enter(struct runqueue *rq, struct carrier *carrier, unsigned int flags,
		      unsigned int wakes, moment_t deadline)
{
	int error;

	if (deadline != NEVER)
		flags |= MEMSC_ENTER_DEADLINE;
	write_once(carrier->may_stall, true);
	error = memsc_client_enter(&rq->ring, flags, wakes, deadline);
	write_once(carrier->may_stall, false);
	/* The program has closed the device behind the library's back. It may open again. */
	if (memsc_unlikely(error && error != -EINTR && error != -ETIMEDOUT))
		memsc_back_off();
}

void memsc_ring_serve(struct runqueue *rq, struct carrier *carrier)
{
	if (rq->unsubmitted || read_once(rq->ring.control->runnable)) {
		write_once(rq->unsubmitted, false);
		mutex_unlock(&rq->lock);
		memsc_ring_enter(rq, carrier, 0, 0, NEVER);
		mutex_lock(&rq->lock);
		/* A signal ends a batch early. */
		if (rq->ring.control->taken != rq->posted)
			write_once(rq->unsubmitted, true);
	}
	harvest(rq);
}

/* Returns the call's slot, or 0 if there is no room. */
static unsigned int post(struct runqueue *rq, struct memsc_fiber *self, long nr, const long args[6])
{
	unsigned int slot = rq->tail, next = take_slot(rq);
	struct memsc_entry *entry = &rq->ring.entries[slot];

	if (!next)
		return 0;
	rq->tail = next;
	rq->slots[slot].fiber = self;
	rq->posted++;
	write_once(rq->in_flight, rq->in_flight + 1);
	self->call_state = MEMSC_POSTED;

	entry->cancel = 0;
	entry->flags = 0;
	entry->nr = nr;
	entry->next = next;
#pragma GCC unroll 6
	for (int i = 0; i < 6; i++)
		entry->args[i] = args[i];
	if (memsc_scheduler.batches) {
		store_release(entry->state, MEMSC_POSTED);
		write_once(rq->unsubmitted, true);
	} else {
		memsc_entry_post(entry);
	}
	return slot;
}

static bool has_ended(const struct memsc_fiber *self)
{
	return __atomic_load_n(&self->call_state, __ATOMIC_ACQUIRE) != MEMSC_POSTED;
}

/* The lock keeps the slot from going to another call meanwhile. */
static void recall(struct runqueue *rq, struct memsc_fiber *self, unsigned int slot)
{
	mutex_lock(&rq->lock);
	if (!has_ended(self))
		memsc_client_request(&rq->ring, MEMSC_IOC_CANCEL, (int)slot);
	mutex_unlock(&rq->lock);
	while (!has_ended(self))
		memsc_park(self, NEVER);
}

unsigned int memsc_ring_call(struct memsc_fiber *self, long nr, const long args[6],
			     moment_t deadline)
{
	struct runqueue *rq = memsc_runqueue_lock_home(self);
	unsigned int slot = read_once(memsc_scheduler.all_bound) ? 0 : post(rq, self, nr, args);

	if (memsc_unlikely(!slot)) {
		mutex_unlock(&rq->lock);
		self->call_result = MEMSC_BOUNCE_NO_WORKER;
		return MEMSC_BOUNCED;
	}
	runqueue_unlock_with_work(rq);
	if (!memsc_scheduler.batches && memsc_client_needs_doorbell(&rq->ring))
		memsc_client_enter(&rq->ring, 0, 0, 0);

	while (!has_ended(self)) {
		if (is_alerted(self) || read_once(memsc_scheduler.all_bound) ||
		    !memsc_park(self, deadline))
			recall(rq, self, slot);
	}
	return self->call_state;
}
