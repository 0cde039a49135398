/* SPDX-License-Identifier: MIT */
/* A multishot call from its start to its end; see shots.h. Each @slot is the one with the handle. */
#ifndef MEMSC_API_MULTISHOT_H
#define MEMSC_API_MULTISHOT_H

#include "ring.h"

/* For a call that has just left the ready list. Returns its result. */
memsc_hidden long memsc_multishot_collect(struct memsc_ring *ring, int slot);

/* Returns the slot of the shot, which may be pending. */
memsc_hidden int memsc_multishot_stop(struct memsc_ring *ring, int slot);

/* For a ready call of a ring that is ending. Closes the connections that the program has not seen. */
memsc_hidden void memsc_multishot_discard(struct memsc_ring *ring, int slot);

/* Submits a retry for as many starved calls as may now find a buffer. */
memsc_hidden void memsc_multishot_feed(struct memsc_ring *ring);

#endif
