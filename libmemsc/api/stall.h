/* SPDX-License-Identifier: MIT */
/*
 * On the module, the ordered stream or a line of serial calls stalls at a call that has bounced, until
 * the owner makes it. A thread that exits or execs cannot wait for that, and makes them in its place.
 *
 * It holds the stall's lock meanwhile, and writes only to the calls' entries: each gets its result, a
 * mark, and its cancel byte. The owner may still be running, or the exec may fail. So the owner takes the
 * lock, and with it those results, before it makes a bounced call, steps over one, or writes a call off.
 * This lock is taken before that of all rings.
 */
#ifndef MEMSC_API_STALL_H
#define MEMSC_API_STALL_H

#include "ring.h"

/* Marks for an entry that holds its result, or so far a count. Only chains use these flags otherwise. */
#define MEMSC_ENTRY_MADE MEMSC_ENTRY_LINK
#define MEMSC_ENTRY_BEGUN MEMSC_ENTRY_CLEANUP

memsc_inline bool memsc_stall_has_begun(const struct memsc_entry *entry)
{
	return __atomic_load_n(&entry->flags, __ATOMIC_RELAXED) & MEMSC_ENTRY_BEGUN;
}

/* For the owner. Makes the calls ready that have been made in its place. */
memsc_hidden void memsc_stall_lock(struct memsc_ring *ring);

memsc_inline void memsc_stall_unlock(struct memsc_ring *ring)
{
	pthread_mutex_unlock(&ring->stall.lock);
	ring->stall.entered = false;
}

/* For an owner that has forbidden such calls. Those that are pending after this are never made in its place. */
memsc_inline void memsc_stall_settle(struct memsc_ring *ring)
{
	memsc_stall_lock(ring);
	memsc_stall_unlock(ring);
}

/* Whether a thread that exits may make the call in its owner's place. */
memsc_inline bool memsc_can_stall(const struct memsc_call *call)
{
	return (call->flags & (MEMSC_CALL_UNORDERED | MEMSC_CALL_SERIAL)) != MEMSC_CALL_UNORDERED;
}

enum memsc_made {
	MEMSC_MADE_NOTHING, /* this time */
	MEMSC_MADE_PART, /* the call must be ended or given up before the lock is dropped */
	MEMSC_MADE_WHOLE,
};

/* Goes on with the next stalled call for at most @patience. This and the next need the lock. */
memsc_hidden enum memsc_made memsc_stall_make(struct memsc_ring *ring, struct memsc_entry *entry,
					      int64_t patience);

/* Ends a stalled call with the count of the part that has been made, or as cancelled. */
memsc_hidden void memsc_stall_give_up(struct memsc_ring *ring, struct memsc_entry *entry);

/* Whether the calling thread is the owner, or has the poster's rights to protection keys. */
memsc_hidden bool memsc_has_posters_keys(const struct memsc_ring *ring,
					 const struct memsc_entry *entry);

/* Whether the calling thread has the rights of the ring's owner. */
memsc_hidden bool memsc_has_owners_rights(const struct memsc_ring *ring);

#endif
