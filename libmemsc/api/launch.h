/* SPDX-License-Identifier: MIT */
/* What all kinds of post share: room in the ring, a handle, and handing the entry to the backend. */
#ifndef MEMSC_API_LAUNCH_H
#define MEMSC_API_LAUNCH_H

#include "clock.h"
#include "slots.h"
#include "submit.h"

/* Serial numbers come in blocks, so that threads seldom touch the shared counter. */
#define MEMSC_BLOCK_BITS (MEMSC_SLOT_BITS + 12)

extern memsc_hidden unsigned long memsc_blocks_used;

/* When to submit. */
enum memsc_when {
	MEMSC_LATER,
	MEMSC_NOW,
};

/* Makes sure of room and free slots for a call of @steps. Returns 0 or -errno. */
memsc_hidden int memsc_make_room(struct memsc_ring *ring, unsigned int steps);

memsc_inline memsc_idx memsc_take_serial(struct memsc_ring *ring)
{
	__u64 serial = ring->serial;

	if (memsc_unlikely(!(serial & ((1L << MEMSC_BLOCK_BITS) - 1)))) {
		unsigned long block = __atomic_fetch_add(&memsc_blocks_used, 1, __ATOMIC_RELAXED);

		serial = ((block << MEMSC_BLOCK_BITS) & INT64_MAX) + (1 << MEMSC_SLOT_BITS);
	}
	ring->serial = (memsc_idx)(serial + (1 << MEMSC_SLOT_BITS));
	return (memsc_idx)serial;
}

/* Gives the call in @slot its handle, and its place in the ring. */
memsc_inline memsc_idx memsc_admit(struct memsc_ring *ring, int slot, unsigned int steps,
				   unsigned int flags)
{
	memsc_idx handle = memsc_take_serial(ring) | slot;
	struct memsc_call *call = &ring->calls[slot];

	call->handle = handle;
	call->user = 0;
	call->flags = flags;
	call->steps = steps;
	ring->room -= steps;
	ring->pending++;
	return handle;
}

/* Posts the filled entry in @slot. The record is written while the backend is already at work. */
memsc_inline memsc_idx memsc_launch(struct memsc_ring *ring, enum memsc_stream_id stream, int slot,
				    unsigned int steps, unsigned int flags, __u64 deadline,
				    enum memsc_when when)
{
	memsc_idx handle;

	if (deadline != MEMSC_NEVER) {
		memsc_entry_at(ring, slot)->flags |= MEMSC_ENTRY_DEADLINE;
		memsc_entry_at(ring, slot)->deadline = deadline;
	}
	memsc_queue_post(&ring->queue, stream, slot);

	flags |= MEMSC_CALL_POSTED | (stream == MEMSC_UNORDERED ? MEMSC_CALL_UNORDERED : 0);
	handle = memsc_admit(ring, slot, steps, flags);
	if (stream == MEMSC_UNORDERED) {
		ring->calls[slot].deadline = deadline;
		memsc_note_unordered(ring, slot);
	} else {
		ring->newest[stream] = slot;
		/* Pairs with memsc_ordered_progress(), in another thread's exit(). */
		__atomic_store_n(&ring->posted_ordered, ring->posted_ordered + 1, __ATOMIC_RELEASE);
	}
	if (when == MEMSC_NOW)
		return memsc_submit_posted(ring, handle);
	ring->unsubmitted |= MEMSC_PREPARED_ANY;
	ring->unsubmitted_ordered += stream == MEMSC_ORDERED;
	return handle;
}

memsc_inline bool memsc_has_room(const struct memsc_ring *ring)
{
	return memsc_likely(ring->room) && memsc_queue_any_free(&ring->queue);
}

/* The trap backend submits each call, since one that needs no stream would overtake it. */
memsc_inline enum memsc_when memsc_when_on(const struct memsc_ring *ring, enum memsc_when when)
{
	return ring->backend == MEMSC_BACKEND_TRAP ? MEMSC_NOW : when;
}

/* For a call that has been posted with MEMSC_LATER, once its record is complete. Returns @handle. */
memsc_inline memsc_idx memsc_end_prepare(struct memsc_ring *ring, memsc_idx handle)
{
	return memsc_when_on(ring, MEMSC_LATER) == MEMSC_NOW ? memsc_submit_posted(ring, handle) :
							       handle;
}

#endif
