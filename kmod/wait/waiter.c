// SPDX-License-Identifier: GPL-2.0
#include "waiter.h"

#include "pool/pool.h"

/* From any context. The caller must keep the job from ending, as by a lock that its end takes. */
void memsc_waiter_wake(struct memsc_waiter *waiter)
{
	struct memsc_job_queue *queue = waiter->queue;
	struct memsc_kring *ring = waiter->ring;
	unsigned long flags;
	bool first = false;

	/* In one step, so that memsc_batch_drain() finds every job that it was too late to wake. */
	raw_spin_lock_irqsave(&queue->lock, flags);
	if (atomic_xchg(&waiter->state, MEMSC_WAITER_WOKEN) == MEMSC_WAITER_ASLEEP) {
		first = !queue->count;
		list_add_tail(&waiter->node, &queue->jobs);
		WRITE_ONCE(queue->count, queue->count + 1);
	}
	raw_spin_unlock_irqrestore(&queue->lock, flags);

	/* Otherwise whoever comes for the first job sees this one too. */
	if (!first)
		return;
	if (memsc_ring_is_batch(ring)) {
		WRITE_ONCE(ring->control->runnable, 1);
		if (wq_has_sleeper(&ring->sleepers))
			wake_up(&ring->sleepers);
	} else {
		memsc_pool_wake_for_jobs(container_of(queue, struct memsc_pool, ready));
	}
}
