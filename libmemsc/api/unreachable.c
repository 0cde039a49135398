// SPDX-License-Identifier: MIT
/*
 * A ring whose owner can no longer ring the module's doorbell: a seccomp filter refuses the ioctl,
 * or the program has closed the device and lost the right to open it. An otherwise idle ring moves
 * to the trap backend. On any other, the calls that no worker will see fail with the ioctl's error.
 */
#include "fallback/fallback.h"
#include "ring.h"

void memsc_strand_ordered(struct memsc_ring *ring, int error)
{
	if (!memsc_client_unseen(&ring->client))
		return;
	memsc_forbid_ordered(ring);
	if (!memsc_client_unseen(&ring->client))
		return;
	for (int slot = ring->oldest; slot != ring->tail[MEMSC_ORDERED];
	     slot = ring->calls[slot].next)
		if (memsc_pending(&ring->calls[slot]))
			memsc_write_off(ring, slot, error);
}

/* For the newest call of a stream. If it was cancelled before this, true means it never runs. */
static bool untouched(const struct memsc_ring *ring, int slot)
{
	if (ring->calls[slot].flags & MEMSC_CALL_UNORDERED)
		return __atomic_load_n(&ring->client.control->taken, __ATOMIC_SEQ_CST) !=
		       ring->posted_unordered;
	return memsc_client_unseen(&ring->client) &&
	       memsc_entry_state(&ring->client.entries[slot]) == MEMSC_POSTED;
}

/* Forgets the written-off calls that the module still has. */
static void drop_all_but(struct memsc_ring *ring, int kept)
{
	for (int slot = 0; slot < (int)ring->client.slots; slot++) {
		if (slot == kept || !(ring->calls[slot].flags & MEMSC_CALL_LENT))
			continue;
		ring->calls[slot].flags &= ~MEMSC_CALL_LENT;
		if (!ring->calls[slot].handle)
			memsc_slots_free(ring, slot);
	}
}

/* The call in @slot is the only one pending, and the module will not run it. */
static bool leave_module(struct memsc_ring *ring, int slot)
{
	bool unordered = ring->calls[slot].flags & MEMSC_CALL_UNORDERED;
	struct memsc_counters counters;
	struct memsc_client client;
	struct memsc_fallback *fallback;

	if (memsc_fallback_map_ring(&client, ring->client.slots))
		return false;
	fallback = memsc_fallback_create(&client, MEMSC_FALLBACK_TRAP);
	if (!fallback) {
		memsc_client_destroy(&client);
		return false;
	}
	/* memsc_close_orphans() reads the entries of calls that have ended. */
	for (unsigned int at = 0; at < client.slots; at++)
		if (memsc_entry_state(&ring->client.entries[at]) != MEMSC_POSTED)
			client.entries[at] = ring->client.entries[at];
	for (int i = (int)ring->calls[slot].steps, at = slot; i; i--, at = ring->calls[at].next) {
		client.entries[at] = ring->client.entries[at];
		client.entries[at].state = MEMSC_POSTED;
		client.entries[at].cancel = 0;
	}
	if (unordered)
		client.entries[slot].deadline = ring->calls[slot].deadline;
	memsc_ring_get_counters(ring, &counters);
	client.control->notify =
		__atomic_exchange_n(&ring->client.control->notify, 0, __ATOMIC_RELAXED);
	memsc_backend_close(ring);
	drop_all_but(ring, slot);

	ring->client = client;
	ring->fallback = fallback;
	ring->backend = MEMSC_BACKEND_TRAP;
	ring->may_trap = true;
	ring->counters = counters;
	ring->lent_unordered = unordered;
	ring->oldest = unordered ? ring->tail[MEMSC_ORDERED] : slot;
	memsc_fallback_take_over(fallback, ring->oldest,
				 unordered ? slot : ring->tail[MEMSC_UNORDERED], ring->watched);
	memsc_fallback_set_eventfd(fallback, ring->eventfd);
	memsc_fallback_enter(fallback);
	return true;
}

/* The doorbell has failed for the call that was just posted in @slot. */
void memsc_strand_post(struct memsc_ring *ring, int slot, int error)
{
	memsc_harvest(ring);
	if (!memsc_pending(&ring->calls[slot]) || !untouched(ring, slot))
		return;
	__atomic_store_n(&ring->client.entries[slot].cancel, 1, __ATOMIC_SEQ_CST);
	if (!untouched(ring, slot))
		return;
	if (ring->pending > 1 || !leave_module(ring, slot))
		memsc_write_off(ring, slot, error);
}
