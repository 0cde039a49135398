/* SPDX-License-Identifier: MIT */
/*
 * A multishot call has two slots. One holds the handle, and an entry that is never posted. The other
 * is the shot: a copy of that entry, which is posted again each time that its result is collected.
 * So a connection holds at most one uncollected buffer, and no queue of results can overflow.
 *
 * A receive that finds no buffer is starved. For each buffer that may be free, one such call retries,
 * with a shot that does not wait. A call that has been canceled is stopped, and gets no more shots.
 */
#ifndef MEMSC_API_SHOTS_H
#define MEMSC_API_SHOTS_H

#include "ring.h"

/* The connections that one shot has accepted. */
struct memsc_accepted {
	int fds[MEMSC_MAX_ACCEPTED];
	int next, count;
};

/* NULL for a receive. */
memsc_inline struct memsc_accepted *memsc_accepted_by(const struct memsc_ring *ring, int slot)
{
	return (struct memsc_accepted *)memsc_entry_at(ring, slot)->args[4];
}

/* For the shot in @slot, whose entry the backend has given back. This may prepare further ones. */
memsc_hidden void memsc_shot_ended(struct memsc_ring *ring, int slot, long result);

/* Prepares a retry for as many starved calls as may now find a buffer. False if for none. */
memsc_hidden bool memsc_retry_starved(struct memsc_ring *ring);

/* These two take the slot with the handle. The first prepares the call's next shot. */
memsc_hidden void memsc_shoot(struct memsc_ring *ring, int slot, bool retry);

/* From here on the program may close the descriptor, once the call is ready. */
memsc_hidden void memsc_shots_leave_file(struct memsc_ring *ring, int slot);

#endif
