/* SPDX-License-Identifier: MIT */
/* The records of a ring's slots: making them, and moving a call from one state to the next. */
#ifndef MEMSC_API_SLOTS_H
#define MEMSC_API_SLOTS_H

#include "serial.h"

/* Beyond the calls: a tail for each stream, and slots that cancelled calls still occupy. */
#define MEMSC_SPARE_SLOTS (MEMSC_MAX_SLOTS - MEMSC_MAX_CALLS)

/* Gives the ring at least this many slots, each with a record. Returns 0 or -errno. */
memsc_hidden int memsc_slots_grow(struct memsc_ring *ring, unsigned int slots);

/* Frees a call that is neither held nor posted, with all its steps. */
memsc_hidden void memsc_slots_free(struct memsc_ring *ring, int slot);

/* Makes a call ready that the backend still has, and has promised not to run. */
memsc_hidden void memsc_write_off(struct memsc_ring *ring, int slot, long result);

/* Calls memsc_forbid() for each pending ordered call. */
memsc_hidden void memsc_forbid_ordered(struct memsc_ring *ring);

/*
 * The backend marks an entry as taken and then reads this byte. The owner sets the byte and then
 * asks whether the entry is taken. So a call is either never started, or found and interrupted.
 */
memsc_inline void memsc_forbid(struct memsc_ring *ring, int slot)
{
	__atomic_store_n(&memsc_entry_at(ring, slot)->cancel, 1, __ATOMIC_SEQ_CST);
}

/* The flags that give a new entry the thread's rights to protection keys. */
memsc_inline unsigned int memsc_keys(struct memsc_ring *ring)
{
	return memsc_client_keys(&ring->queue.client, !ring->pending);
}

/* Records a call or a shot that has been posted on the unordered stream. */
memsc_inline void memsc_note_unordered(struct memsc_ring *ring, int slot)
{
	ring->calls[slot].previous = ring->newest[MEMSC_UNORDERED];
	ring->newest[MEMSC_UNORDERED] = slot;
	ring->unordered++;
}

memsc_inline void memsc_make_ready(struct memsc_ring *ring, int slot, long result)
{
	struct memsc_call *call = &ring->calls[slot];

	if (memsc_unlikely(call->flags & MEMSC_CALL_BEGUN))
		result = call->result + (result > 0 ? result : 0);
	call->result = result;
	call->flags |= MEMSC_CALL_READY;
	memsc_list_append(&ring->ready, &call->link);
	ring->pending--;
}

/* The same for a call that may be a program's run. */
memsc_hidden void memsc_make_compound_ready(struct memsc_ring *ring, int slot, long result);

/* For a call whose entry the backend has given back. */
memsc_inline void memsc_take_back(struct memsc_ring *ring, int slot)
{
	if (memsc_unlikely(ring->calls[slot].flags & MEMSC_CALL_SERIAL))
		memsc_serial_remove(ring, slot);
	ring->calls[slot].flags &= ~(MEMSC_CALL_POSTED | MEMSC_CALL_SERIAL);
	if (memsc_unlikely(!ring->calls[slot].handle))
		memsc_slots_free(ring, slot);
}

#endif
