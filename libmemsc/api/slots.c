// SPDX-License-Identifier: MIT
#include "slots.h"

#include <stdlib.h>
#include <string.h>

#include "prog/prog.h"

/* Makes a list of the ring's calls one of the same slots in @calls. */
static void move_list(const struct memsc_ring *ring, struct memsc_list *list,
		      struct memsc_call *calls)
{
	struct memsc_link *link = list->first;

	for (*list = (struct memsc_list){ 0 }; link; link = link->next)
		memsc_list_append(list, &calls[memsc_slot_of_link(ring, link)].link);
}

/* At least doubles their room, so that a ring that grows in small steps seldom copies its @old records. */
static bool move_records(struct memsc_ring *ring, unsigned int old, unsigned int slots)
{
	unsigned int room = slots > 2 * old ? slots : 2 * old;
	int saved_errno = errno;
	struct memsc_call *previous = ring->calls;
	struct memsc_call *calls = aligned_alloc(sizeof(*calls), room * sizeof(*calls));

	errno = saved_errno;
	if (!calls)
		return false;
	if (old)
		memcpy(calls, ring->calls, old * sizeof(*calls));
	move_list(ring, &ring->ready, calls);
	if (ring->buffers)
		move_list(ring, &ring->buffers->starved, calls);
	/* A thread that exits may be reading the records. */
	pthread_mutex_lock(&memsc_all_rings()->lock);
	ring->calls = calls;
	pthread_mutex_unlock(&memsc_all_rings()->lock);
	free(previous);
	ring->records = room;
	return true;
}

int memsc_slots_grow(struct memsc_ring *ring, unsigned int slots)
{
	unsigned int old = ring->valid_records;
	int error = memsc_queue_grow(&ring->queue, slots);

	slots = ring->queue.client.slots;
	if (error)
		return error;
	if (slots > ring->records && !move_records(ring, old, slots)) {
		memsc_queue_ungrow(&ring->queue, old ?: slots);
		return -ENOMEM;
	}
	memset(ring->calls + old, 0, (slots - old) * sizeof(*ring->calls));
	__atomic_store_n(&ring->valid_records, slots, __ATOMIC_RELEASE);
	return 0;
}

void memsc_slots_free(struct memsc_ring *ring, int slot)
{
	memsc_for_each_step(step, ring, slot) {
		ring->calls[step].flags = 0;
		ring->calls[step].out = NULL;
		memsc_queue_free(&ring->queue, step);
	}
}

void memsc_make_compound_ready(struct memsc_ring *ring, int slot, long result)
{
	const struct memsc_entry *entry = memsc_entry_at(ring, slot);

	if (entry->nr == MEMSC_NR_RUN)
		result = memsc_prog_end((struct memsc_prog *)entry->args[1], result);
	memsc_make_ready(ring, slot, result);
}

void memsc_write_off(struct memsc_ring *ring, int slot, long result)
{
	struct memsc_call *call = &ring->calls[slot];

	/* The shot is freed when the backend gives it back, and its multishot call ends now. */
	if (call->flags & MEMSC_CALL_SHOT) {
		if (call->flags & MEMSC_CALL_RETRY)
			ring->buffers->retries--;
		call->flags =
			(call->flags & ~(MEMSC_CALL_SHOT | MEMSC_CALL_RETRY)) | MEMSC_CALL_READY;
		slot = call->multishot.partner;
		ring->calls[slot].multishot.partner = slot;
		memsc_make_ready(ring, slot, result);
		return;
	}
	memsc_for_each_step(step, ring, slot)
		if (ring->calls[step].out)
			*ring->calls[step].out = step == slot ? result : -ECANCELED;
	memsc_make_compound_ready(ring, slot, result);
}

/* Newest first, so that the calls that do run are a prefix of the stream. */
void memsc_forbid_ordered(struct memsc_ring *ring)
{
	struct memsc_list pending = { 0 };

	memsc_for_each_ordered(slot, ring)
		if (memsc_pending(&ring->calls[slot]))
			memsc_list_append(&pending, &ring->calls[slot].link);
	for (struct memsc_link *link = pending.last; link; link = link->prev)
		memsc_forbid(ring, memsc_slot_of_link(ring, link));
}
