// SPDX-License-Identifier: MIT
/* Calls that the module has handed back. */
#include "clock.h"
#include "fallback/fallback.h"
#include "ring.h"

/* Resumes the ordered stream, which stands at a call that has been dealt with. */
void memsc_step_over(struct memsc_ring *ring, int slot)
{
	struct memsc_entry *entry = &ring->client.entries[slot];
	int error;

	__atomic_store_n(&entry->cancel, 1, __ATOMIC_RELAXED);
	memsc_entry_post(entry);
	/* With no call behind it, the next post will wake a worker soon enough. */
	if (ring->calls[slot].next == ring->tail[MEMSC_ORDERED] ||
	    !memsc_client_needs_doorbell(&ring->client))
		return;
	error = memsc_backend_doorbell(ring);
	if (error)
		memsc_strand_ordered(ring, error);
}

/* The first step that did not run. */
static int first_bounced(const struct memsc_ring *ring, int slot)
{
	while (memsc_entry_state(&ring->client.entries[slot]) != MEMSC_BOUNCED)
		slot = ring->calls[slot].next;
	return slot;
}

/* Ends every step that has not run: the first with @error, the rest as cancelled. */
static void fail(struct memsc_ring *ring, int slot, int error)
{
	for (unsigned int i = ring->calls[slot].steps; i; i--) {
		struct memsc_entry *entry = &ring->client.entries[slot];

		if (memsc_entry_state(entry) == MEMSC_BOUNCED) {
			entry->result = error;
			__atomic_store_n(&entry->state, MEMSC_DONE, __ATOMIC_RELAXED);
			error = -ECANCELED;
		}
		slot = ring->calls[slot].next;
	}
}

static int adopt(struct memsc_ring *ring, int slot)
{
	const struct memsc_call *call = &ring->calls[slot];
	bool ordered = !(call->flags & MEMSC_CALL_UNORDERED);

	if (!ring->fallback) {
		ring->fallback = memsc_fallback_create(&ring->client, MEMSC_FALLBACK_BOUNCES);
		if (!ring->fallback)
			return -ENOMEM;
		memsc_fallback_set_eventfd(ring->fallback, ring->eventfd);
	}
	memsc_fallback_adopt(ring->fallback, slot, ordered, ordered ? MEMSC_NEVER : call->deadline);
	return 0;
}

/*
 * Has the bounced steps of the call in @slot run, and ends or passes on its entry. False if there
 * is nothing to run, because the call has been written off.
 */
bool memsc_take_bounce(struct memsc_ring *ring, int slot)
{
	struct memsc_call *call = &ring->calls[slot];
	unsigned long reason;
	int error;

	if (call->flags & MEMSC_CALL_READY) {
		fail(ring, slot, -ECANCELED);
		return false;
	}
	reason = ring->client.entries[first_bounced(ring, slot)].result;
	ring->counters.bounced[reason < MEMSC_BOUNCE_REASONS ? reason : 0]++;

	call->flags |= MEMSC_CALL_ADOPTED;
	ring->adopted++;
	error = adopt(ring, slot);
	if (error)
		fail(ring, slot, error);
	return true;
}
