// SPDX-License-Identifier: MIT
/* A ring's room: its slots, their records and the serial numbers for handles. */
#include <stdlib.h>
#include <string.h>

#include "ring.h"

/* Beyond the calls: a tail for each stream, and slots that cancelled calls still occupy. */
#define SPARE_SLOTS (MEMSC_MAX_SLOTS - MEMSC_MAX_CALLS)

static unsigned long blocks_used;

/* Makes records for the slots from ring->client.slots up to @slots, and frees those slots. */
int memsc_slots_extend(struct memsc_ring *ring, unsigned int slots)
{
	unsigned int old = ring->client.slots;
	int saved_errno = errno;
	struct memsc_call *records =
		realloc(old ? ring->calls - 1 : NULL, (slots + 1) * sizeof(*records));

	errno = saved_errno;
	if (!records)
		return -ENOMEM;
	ring->calls = records + 1;
	if (!old)
		records->ready_prev = records->ready_next = MEMSC_NO_SLOT;
	memset(ring->calls + old, 0, (slots - old) * sizeof(*records));
	/* Each stream starts in the slot with its number. */
	for (int slot = (int)slots - 1; slot >= (int)old && slot >= MEMSC_STREAMS; slot--) {
		ring->calls[slot].next = ring->free;
		ring->free = slot;
	}
	ring->client.slots = slots;
	return 0;
}

static int grow(struct memsc_ring *ring, unsigned int at_least)
{
	int slots;

	if (at_least <= ring->client.slots)
		return 0;
	slots = memsc_backend_grow(ring, at_least);
	return slots < 0 ? slots : memsc_slots_extend(ring, slots);
}

static bool has_free(const struct memsc_ring *ring, unsigned int count)
{
	for (int slot = ring->free; count && slot != MEMSC_NO_SLOT; slot = ring->calls[slot].next)
		count--;
	return !count;
}

/* Makes sure of room, free slots and a serial number for a call of @count steps. */
int memsc_slots_prepare(struct memsc_ring *ring, unsigned int count)
{
	if (ring->room < count)
		return -EAGAIN;
	if (memsc_out_of_serials(ring)) {
		unsigned long block = __atomic_fetch_add(&blocks_used, 1, __ATOMIC_RELAXED);

		ring->serial = ((block << MEMSC_BLOCK_BITS) & INT64_MAX) + (1 << MEMSC_SLOT_BITS);
	}
	if (has_free(ring, count))
		return 0;
	memsc_harvest(ring);
	if (has_free(ring, count))
		return 0;
	/* Cancelled calls that wait behind a blocked one have taken the spare slots. */
	if (ring->client.slots + SPARE_SLOTS > MEMSC_MAX_SLOTS)
		return -EAGAIN;
	return grow(ring, ring->client.slots + SPARE_SLOTS);
}

/* Frees a call that is neither held nor lent, with all its steps. */
void memsc_slots_free(struct memsc_ring *ring, int slot)
{
	for (unsigned int steps = ring->calls[slot].steps; steps; steps--) {
		struct memsc_call *call = &ring->calls[slot];
		int next = call->next;

		call->flags = 0;
		call->out = NULL;
		call->next = ring->free;
		ring->free = slot;
		slot = next;
	}
}

int memsc_ring_reserve(struct memsc_ring *ring, unsigned int calls)
{
	int error = memsc_check(ring);

	if (error)
		return error;
	if (calls > MEMSC_MAX_CALLS)
		return -EINVAL;
	if (calls <= ring->capacity)
		return 0;
	error = grow(ring, calls + SPARE_SLOTS);
	if (error)
		return error;
	ring->room += calls - ring->capacity;
	ring->capacity = calls;
	return 0;
}

int memsc_reserve(unsigned int calls)
{
	struct memsc_ring *ring;

	return memsc_need_own(&ring) ?: memsc_ring_reserve(ring, calls);
}
