/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Direct calls: unordered calls without flags, which the worker that takes them makes from its own
 * copies. One becomes a job only if it has to wait, or if the worker cannot go on to it.
 */
#ifndef MEMSC_DIRECT_H
#define MEMSC_DIRECT_H

#include "job.h"

void memsc_direct_init(struct memsc_direct *direct);
struct memsc_job *memsc_direct_make_job(struct memsc_direct *direct);
void memsc_direct_hand_over(struct memsc_direct *direct);

/* For these the caller holds the ring's lock. */
struct memsc_direct_call *memsc_direct_find(struct memsc_kring *ring, unsigned int slot,
					    struct memsc_direct **direct);
void memsc_direct_stop(struct memsc_direct *direct, const struct memsc_direct_call *call);

/* Makes @at the current call. False if the worker must not start it. */
static __always_inline bool memsc_direct_advance(struct memsc_direct *direct, unsigned int at)
{
	/* Pairs with worker_blocks(), for the result of the call before. */
	smp_store_release(&direct->at, at);
	/* Pairs with memsc_direct_stop(), and with an owner that cancels and then reads @taken. */
	smp_mb();
	return likely(!READ_ONCE(direct->disturbed) && !memsc_worker_has_pending_work());
}

#endif
