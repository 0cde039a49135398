// SPDX-License-Identifier: MIT
/* Cancellation. */
#include "ring.h"

/*
 * The server marks an entry as taken and then reads this byte. The owner sets the byte and then
 * asks whether the entry is taken. So a call is either never started, or found and interrupted.
 */
static void forbid(struct memsc_ring *ring, int slot)
{
	__atomic_store_n(&ring->client.entries[slot].cancel, 1, __ATOMIC_SEQ_CST);
}

static int interrupt(struct memsc_ring *ring, int slot)
{
	int status = memsc_backend_cancel(ring, slot);

	if (status == MEMSC_CANCEL_QUEUED)
		memsc_write_off(ring, slot, -ECANCELED);
	return status < 0 ? status : 0;
}

static int cancel(struct memsc_ring *ring, memsc_idx idx)
{
	int slot = memsc_slot_of(ring, idx);

	if (slot == MEMSC_NO_SLOT)
		return memsc_handle_error(idx);
	if (!memsc_pending(&ring->calls[slot]))
		return 0;
	forbid(ring, slot);
	return interrupt(ring, slot) ?: memsc_await(ring, slot, MEMSC_FOREVER);
}

int memsc_cancel(memsc_idx idx)
{
	return cancel(memsc_own(), idx);
}

int memsc_ring_cancel(struct memsc_ring *ring, memsc_idx idx)
{
	return memsc_check(ring) ?: cancel(ring, idx);
}

/* Newest first, so that the calls that do run are a prefix of the stream. */
void memsc_forbid_ordered(struct memsc_ring *ring)
{
	int last = MEMSC_NO_SLOT;

	/* A pending call is on no ready list, so its link is free for the way back. */
	for (int slot = ring->oldest; slot != ring->tail[MEMSC_ORDERED];
	     slot = ring->calls[slot].next) {
		if (memsc_pending(&ring->calls[slot])) {
			ring->calls[slot].ready_prev = last;
			last = slot;
		}
	}
	for (; last != MEMSC_NO_SLOT; last = ring->calls[last].ready_prev)
		forbid(ring, last);
}

/* The frame that a step's result points into may be gone. */
static void forget_result_pointers(struct memsc_ring *ring, int slot)
{
	for (unsigned int i = ring->calls[slot].steps; i; i--, slot = ring->calls[slot].next)
		ring->calls[slot].out = NULL;
}

/* For a ring that is about to go. Unless the module is out of reach, no call outlasts this. */
void memsc_cancel_all(struct memsc_ring *ring)
{
	int error = 0;

	if (!ring->pending)
		return;
	memsc_forbid_ordered(ring);
	for (int slot = 0; slot < (int)ring->client.slots; slot++) {
		if (memsc_pending(&ring->calls[slot])) {
			forget_result_pointers(ring, slot);
			forbid(ring, slot);
		}
	}
	for (int slot = 0; slot < (int)ring->client.slots; slot++)
		if (memsc_pending(&ring->calls[slot]))
			error = interrupt(ring, slot) ?: error;
	memsc_await(ring, MEMSC_WAIT_ALL, error ? 0 : MEMSC_FOREVER);
}
