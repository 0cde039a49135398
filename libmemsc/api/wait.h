/* SPDX-License-Identifier: MIT */
/* Waiting: spin while the backend makes progress, then sleep. */
#ifndef MEMSC_API_WAIT_H
#define MEMSC_API_WAIT_H

#include "ring.h"

/* A goal is a slot, or one of these. */
#define MEMSC_WAIT_ANY (-1)
#define MEMSC_WAIT_ALL (-2)

/*
 * Submits any prepared calls, and waits for @goal. Bounced calls are served meanwhile, whatever the
 * goal. Returns 0 or -ETIMEDOUT.
 */
memsc_hidden int memsc_await(struct memsc_ring *ring, int goal, int64_t timeout_ns);

/*
 * Whether several calls were posted after this one. To spin on its entry would take that cache line,
 * and through prefetching those behind it, from a worker that is in the middle of a batch.
 */
memsc_inline bool memsc_in_mid_batch(const struct memsc_ring *ring, memsc_idx idx)
{
	return ring->serial - idx > (8 << MEMSC_SLOT_BITS);
}

#endif
