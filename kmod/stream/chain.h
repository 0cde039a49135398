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

bool memsc_chain_is_valid(const struct memsc_job_step *steps, unsigned int count);

/* Copies the chain that starts at the posted @entry into @steps, which has @room for at least one. */
static __always_inline struct memsc_chain memsc_chain_copy(struct memsc_kring *ring,
							   struct memsc_entry *entry,
							   struct memsc_job_step *steps,
							   unsigned int room)
{
	for (unsigned int count = 1;; count++) {
		struct memsc_job_step *step = &steps[count - 1];
		const struct memsc_chain broken = { MEMSC_CHAIN_BROKEN, count };

		step->entry = entry;
		memsc_entry_copy(&step->call, entry);
		entry = memsc_ring_entry(ring, step->call.next);
		if (unlikely(!entry || entry == step->entry))
			return broken;
		if (likely(count == 1 && !step->call.flags))
			return (struct memsc_chain){ MEMSC_CHAIN_VALID, 1, entry };
		for (const struct memsc_job_step *seen = steps; seen < step; seen++)
			if (seen->entry == entry)
				return broken;
		if (!(step->call.flags & MEMSC_ENTRY_LINK))
			return (struct memsc_chain){ memsc_chain_is_valid(steps, count) ?
							     MEMSC_CHAIN_VALID :
							     MEMSC_CHAIN_INVALID,
						     count, entry };
		if (count == MEMSC_MAX_CHAIN || !memsc_entry_posted(entry))
			return broken;
		if (count == room)
			return (struct memsc_chain){ MEMSC_CHAIN_NO_ROOM, count };
	}
}

#endif
