/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An exec kills the workers, and waits for them while the old memory and descriptors are still
 * there. They use that time to finish the ordered calls of the thread that execs, up to the first
 * that bounces or would wait for another party.
 */
#ifndef MEMSC_EXEC_H
#define MEMSC_EXEC_H

#include "ring/ring.h"

struct memsc_worker;

bool memsc_exec_has_cut(struct memsc_ring *ring, const struct memsc_entry *call, long result);
bool memsc_exec_run(struct memsc_worker *worker, struct memsc_ring *ring,
		    const struct memsc_entry *call, long *result);
void memsc_exec_finish_rings(struct memsc_worker *worker);

/*
 * No thread can be made from the start of an exec, long before it kills the workers. A call that
 * needs a spare stays posted meanwhile, since its owner would never take the bounce.
 */
static inline bool memsc_exec_defers(const struct memsc_ring *ring, enum memsc_bounce reason)
{
	/* If this is stale, the call bounces, or is tried once more. */
	return reason == MEMSC_BOUNCE_NO_WORKER && ring->owner->in_execve;
}

#endif
