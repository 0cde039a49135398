/* SPDX-License-Identifier: GPL-2.0 */
/* Copying and checking a chain of the unordered stream. A lone call is a chain of one step. */
#ifndef MEMSC_CHAIN_H
#define MEMSC_CHAIN_H

#include "job.h"

enum memsc_chain_kind {
	MEMSC_CHAIN_VALID,
	MEMSC_CHAIN_INVALID, /* a step has bad flags or arguments */
	MEMSC_CHAIN_BROKEN, /* a link leads back, out of the ring, or to an entry that is not posted */
	MEMSC_CHAIN_NO_ROOM,
};

struct memsc_chain {
	enum memsc_chain_kind kind;
	unsigned int count; /* of the steps that were copied */
	struct memsc_entry
		*next; /* after the last step, unless the chain is broken or has no room */
};

struct memsc_chain memsc_chain_follow(struct memsc_kring *ring, struct memsc_entry *next,
				      struct memsc_job_step *steps, unsigned int room);

/* Copies the posted @entry. Returns the entry that it names, or NULL if that is none or itself. */
static __always_inline struct memsc_entry *memsc_step_copy(struct memsc_kring *ring,
							   struct memsc_entry *entry,
							   struct memsc_job_step *step)
{
	struct memsc_entry *next;

	step->entry = entry;
	memsc_entry_copy(&step->call, entry);
	next = memsc_ring_entry(ring, step->call.next);
	return next == entry ? NULL : next;
}

/* Copies the chain that starts at the posted @entry into @steps, which has @room for at least one. */
static __always_inline struct memsc_chain memsc_chain_copy(struct memsc_kring *ring,
							   struct memsc_entry *entry,
							   struct memsc_job_step *steps,
							   unsigned int room)
{
	struct memsc_entry *next = memsc_step_copy(ring, entry, steps);

	if (likely(next && !steps->call.flags))
		return (struct memsc_chain){ MEMSC_CHAIN_VALID, 1, next };
	return memsc_chain_follow(ring, next, steps, room);
}

#endif
