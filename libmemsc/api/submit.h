/* SPDX-License-Identifier: MIT */
/* Making sure that the backend sees the calls that have been posted. */
#ifndef MEMSC_API_SUBMIT_H
#define MEMSC_API_SUBMIT_H

#include "complete.h"

/* The slow half of memsc_submit_posted(). Returns @handle. */
memsc_hidden memsc_idx memsc_submit_to_cold(struct memsc_ring *ring, memsc_idx handle);

/* Returns @handle, so that a function that posts can end with a jump, and needs no frame. */
memsc_inline memsc_idx memsc_submit_posted(struct memsc_ring *ring, memsc_idx handle)
{
	ring->unsubmitted = 0;
	ring->unsubmitted_ordered = 0;
	return memsc_queue_seen(&ring->queue) ? handle : memsc_submit_to_cold(ring, handle);
}

memsc_inline void memsc_submit_prepared(struct memsc_ring *ring)
{
	if (ring->unsubmitted)
		memsc_submit_posted(ring, 0);
}

/*
 * Submits and completes, until that prepares no further shot. The trap backend may end a shot at
 * once, without signalling the eventfd. Returns whether the backend had done anything.
 */
memsc_inline bool memsc_catch_up(struct memsc_ring *ring)
{
	bool progress = false;

	do {
		memsc_submit_prepared(ring);
		progress |= memsc_complete(ring);
	} while (memsc_unlikely(ring->unsubmitted));
	return progress;
}

#endif
