/* SPDX-License-Identifier: MIT */
/*
 * A multishot call has two slots. One holds the handle, and an entry that is never posted. The other
 * is the shot: a copy of that entry, which is posted again each time that its result is collected.
 * So a connection holds at most one uncollected buffer, and no queue of results can overflow.
 *
 * A receive that finds no buffer is starved. For each buffer that may be free, one such call retries,
 * with a shot that does not wait. A call that has been canceled is stopped, and gets no more shots.
 */
#ifndef MEMSC_API_MULTISHOT_H
#define MEMSC_API_MULTISHOT_H

#include "ring.h"

/* For the shot in @slot, whose entry the backend has given back. This may set the ring's @reposted. */
memsc_hidden void memsc_shot_ended(struct memsc_ring *ring, int slot, long result);

/* Has as many starved calls retry as may now find a buffer. */
memsc_hidden void memsc_multishot_feed(struct memsc_ring *ring);

/* The rest take the slot with the handle. This is for a call that has just left the ready list. */
memsc_hidden long memsc_multishot_collect(struct memsc_ring *ring, int slot);

/* Returns the slot of the shot, which may be pending. */
memsc_hidden int memsc_multishot_stop(struct memsc_ring *ring, int slot);

/* From here on the program may close the descriptor, once the call is ready. */
memsc_hidden void memsc_multishot_leave_file(struct memsc_ring *ring, int slot);

/* For a ready call of a ring that is ending. Closes the connections that the program has not seen. */
memsc_hidden void memsc_multishot_discard(struct memsc_ring *ring, int slot);

#endif
