/* SPDX-License-Identifier: MIT */
/* Calls that the module has handed back. The fallback adopts them, and makes them in its place. */
#ifndef MEMSC_API_BOUNCE_H
#define MEMSC_API_BOUNCE_H

#include "ring.h"

/*
 * Has the bounced steps of the call in @slot run, and ends or passes on its entry. False if there
 * is nothing to run, because the call has been written off.
 */
memsc_hidden bool memsc_take_bounce(struct memsc_ring *ring, int slot);

/* Resumes the ordered stream, which stands at a bounced call that has been dealt with. */
memsc_hidden void memsc_step_over(struct memsc_ring *ring, int slot);

/* The first step of the call in @slot that has bounced, or NULL. */
memsc_inline const struct memsc_entry *memsc_first_bounced(const struct memsc_ring *ring, int slot)
{
	memsc_for_each_step(step, ring, slot)
		if (memsc_entry_state(memsc_entry_at(ring, step)) == MEMSC_BOUNCED)
			return memsc_entry_at(ring, step);
	return NULL;
}

#endif
