// SPDX-License-Identifier: MIT
#include "posting.h"

#include "parking.h"
#include "runqueue.h"

union slot {
	struct memsc_fiber *fiber;
	unsigned int next_free;
};

bool memsc_ring_open(struct seat *seat)
{
	unsigned int flags = MEMSC_RING_UNORDERED | MEMSC_RING_SHARED;

	if (memsc_scheduler.batches)
		flags |= MEMSC_RING_BATCH;
	else if (memsc_scheduler.settings.spin)
		flags |= MEMSC_RING_WATCHED;
	seat->tail = MEMSC_UNORDERED;
	seat->used_slots = MEMSC_STREAMS;
	seat->slots = memsc_reserve_memory(MEMSC_MAX_SLOTS * sizeof(*seat->slots));
	return seat->slots && !memsc_client_create(&seat->ring, flags, 1);
}

/* Returns 0 if there is none. */
static unsigned int take_slot(struct seat *seat)
{
	unsigned int slot = seat->free_slot;

	if (slot) {
		seat->free_slot = seat->slots[slot].next_free;
		return slot;
	}
	if (seat->used_slots == seat->ring.slots) {
		int slots = memsc_client_request(&seat->ring, MEMSC_IOC_GROW,
						 (int)(2 * seat->ring.slots));

		if (slots < 0)
			return 0;
		poke(seat->ring.slots, slots);
	}
	return seat->used_slots++;
}

static void complete(struct seat *seat, unsigned int slot)
{
	const struct memsc_entry *entry = &seat->ring.entries[slot];
	struct memsc_fiber *fiber = seat->slots[slot].fiber;
	unsigned int state = memsc_entry_state(entry);

	fiber->call_result = entry->result;
	seat->slots[slot].next_free = seat->free_slot;
	seat->free_slot = slot;
	poke(seat->in_flight, seat->in_flight - 1);
	/* Pairs with has_ended(). */
	publish(fiber->call_state, state);
	wake_at(seat, fiber);
}

#define for_each_bit(bit, word)                     \
	for (unsigned long rest##bit = (word), bit; \
	     rest##bit && (bit = __builtin_ctzl(rest##bit), true); rest##bit &= rest##bit - 1)

/* A slot is freed only here, so no bit outlives its call. */
static void harvest(struct seat *seat)
{
	__u64 *summary = seat->ring.control->done_summary;

	for (unsigned long i = 0; i < summary_words(seat); i++) {
		if (!peek(summary[i]))
			continue;
		for_each_bit(word, exchange(summary[i], 0))
			for_each_bit(bit, exchange(seat->ring.done[i * 64 + word], 0))
				complete(seat, (i * 64 + word) * 64 + bit);
	}
}

void memsc_ring_enter(struct seat *seat, struct carrier *carrier, unsigned int flags,
		      unsigned int wakes, moment_t deadline)
{
	int error;

	if (deadline != NEVER)
		flags |= MEMSC_ENTER_DEADLINE;
	poke(carrier->away, true);
	error = memsc_client_enter(&seat->ring, flags, wakes, deadline);
	poke(carrier->away, false);
	/* The program has closed the device behind the library's back. It may open again. */
	if (memsc_unlikely(error && error != -EINTR && error != -ETIMEDOUT))
		memsc_nap();
}

void memsc_ring_serve(struct seat *seat, struct carrier *carrier)
{
	if (seat->unsubmitted || peek(seat->ring.control->runnable)) {
		poke(seat->unsubmitted, false);
		latch_drop(&seat->latch);
		memsc_ring_enter(seat, carrier, 0, 0, NEVER);
		latch_take(&seat->latch);
		/* A signal ends a batch early. */
		if (seat->ring.control->taken != seat->posted)
			poke(seat->unsubmitted, true);
	}
	harvest(seat);
}

/* Returns the call's slot, or 0 if there is no room. */
static unsigned int post(struct seat *seat, struct memsc_fiber *self, long nr, const long args[6])
{
	unsigned int slot = seat->tail, next = take_slot(seat);
	struct memsc_entry *entry = &seat->ring.entries[slot];

	if (!next)
		return 0;
	seat->tail = next;
	seat->slots[slot].fiber = self;
	seat->posted++;
	poke(seat->in_flight, seat->in_flight + 1);
	self->call_state = MEMSC_POSTED;

	entry->cancel = 0;
	entry->flags = 0;
	entry->nr = nr;
	entry->next = next;
#pragma GCC unroll 6
	for (int i = 0; i < 6; i++)
		entry->args[i] = args[i];
	if (memsc_scheduler.batches) {
		publish(entry->state, MEMSC_POSTED);
		poke(seat->unsubmitted, true);
	} else {
		memsc_entry_post(entry);
	}
	return slot;
}

static bool has_ended(const struct memsc_fiber *self)
{
	return __atomic_load_n(&self->call_state, __ATOMIC_ACQUIRE) != MEMSC_POSTED;
}

/* The latch keeps the slot from going to another call meanwhile. */
static void recall(struct seat *seat, struct memsc_fiber *self, unsigned int slot)
{
	latch_take(&seat->latch);
	if (!has_ended(self))
		memsc_client_request(&seat->ring, MEMSC_IOC_CANCEL, (int)slot);
	latch_drop(&seat->latch);
	while (!has_ended(self))
		memsc_park(self, NEVER);
}

unsigned int memsc_ring_call(struct memsc_fiber *self, long nr, const long args[6],
			     moment_t deadline)
{
	struct seat *seat = memsc_seat_choose(self);
	unsigned int slot = peek(memsc_scheduler.disbanded) ? 0 : post(seat, self, nr, args);

	if (memsc_unlikely(!slot)) {
		latch_drop(&seat->latch);
		self->call_result = MEMSC_BOUNCE_NO_WORKER;
		return MEMSC_BOUNCED;
	}
	seat_drop_with_work(seat);
	if (!memsc_scheduler.batches && memsc_client_needs_doorbell(&seat->ring))
		memsc_client_enter(&seat->ring, 0, 0, 0);

	while (!has_ended(self)) {
		if (is_alerted(self) || peek(memsc_scheduler.disbanded) ||
		    !memsc_park(self, deadline))
			recall(seat, self, slot);
	}
	return self->call_state;
}
