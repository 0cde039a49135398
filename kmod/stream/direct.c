// SPDX-License-Identifier: GPL-2.0
#include "direct.h"

#include "pool/interrupt.h"
#include "pool/pool.h"

static struct memsc_worker *worker_of(struct memsc_direct *direct)
{
	return container_of(direct, struct memsc_worker, direct);
}

/* The direct call in @slot, or NULL. It is one of *@direct. */
struct memsc_direct_call *memsc_direct_find(struct memsc_kring *ring, unsigned int slot,
					    struct memsc_direct **direct)
{
	hlist_for_each_entry(*direct, &ring->direct, ring_node) {
		struct memsc_direct_call *calls = (*direct)->calls;

		for (unsigned int i = 0; i < (*direct)->count; i++)
			if (calls[i].entry && calls[i].slot == slot)
				return &calls[i];
	}
	return NULL;
}

/*
 * Interrupts the worker if it is at @call, whose entry is canceled; or, for a dead ring, at any call
 * if that is NULL. The worker takes the ring's lock before its next call, so that one is not hit.
 */
void memsc_direct_stop(struct memsc_direct *direct, const struct memsc_direct_call *call)
{
	/* Pairs with memsc_direct_advance(): one side sees the other. */
	smp_store_mb(direct->disturbed, true);
	if (!call || call == &direct->calls[READ_ONCE(direct->at)])
		memsc_interrupt_send(worker_of(direct)->task);
}

/* Moves @call into the free job that the ring has kept for it. From here on a cancel finds that. */
static struct memsc_job *make_job(struct memsc_direct *direct, struct memsc_direct_call *call)
{
	struct memsc_pool *pool = worker_of(direct)->pool;
	struct memsc_kring *ring = direct->ring;
	struct memsc_job *job = memsc_job_first(&ring->free_jobs);

	lockdep_assert_held(&ring->lock);

	list_del(&job->waiter.node);
	memsc_job_init(job, &pool->ready, call->slot, 1);
	job->steps[0].call = call->call;
	job->steps[0].entry = call->entry;
	job->follower = call->follower;
	job->began = direct->began;
	if (ring->dead)
		job->stop = MEMSC_STOP_ABORT;
	hlist_add_head(&job->ring_node, memsc_job_bucket(ring, call->slot));
	atomic_inc(&pool->users);
	call->entry = NULL;
	return job;
}

/* For the worker: turns its current call into a job, which it goes on running. */
struct memsc_job *memsc_direct_make_job(struct memsc_direct *direct)
{
	struct memsc_job *job;

	spin_lock_irq(&direct->ring->lock);
	job = make_job(direct, &direct->calls[direct->at]);
	spin_unlock_irq(&direct->ring->lock);
	return job;
}

/* Puts the calls from @first up to @end on the run queue. If they have @ended, that only completes them. */
static void queue_calls(struct memsc_direct *direct, unsigned int first, unsigned int end,
			bool ended)
{
	for (unsigned int i = first; i < end; i++) {
		struct memsc_direct_call *call = &direct->calls[i];
		struct memsc_job *job;

		if (!call->entry)
			continue;
		job = make_job(direct, call);
		if (ended) {
			job->started = true;
			job->at = 1;
			job->served = memsc_state_has_run(call->call.state);
			job->bounce = call->call.state == MEMSC_BOUNCED ? call->call.result : 0;
		}
		direct->ring->queued = true;
		memsc_job_queue(job);
	}
}

/* For the worker: leaves the current call and those behind it to the run queue. */
void memsc_direct_hand_over(struct memsc_direct *direct)
{
	spin_lock_irq(&direct->ring->lock);
	queue_calls(direct, direct->at, direct->count, false);
	spin_unlock_irq(&direct->ring->lock);
}

/*
 * Leaves all calls but the current one to the run queue. By now the worker may be running again, but
 * it does not start another call while it is disturbed.
 */
static void worker_blocks(struct irq_work *work)
{
	struct memsc_direct *direct = container_of(work, struct memsc_direct, hand_over);
	struct memsc_kring *ring;
	unsigned long flags;

	/* The worker has a reference while it has calls, and a ring is freed after a grace period. */
	rcu_read_lock();
	ring = READ_ONCE(direct->ring);
	if (ring) {
		spin_lock_irqsave(&ring->lock, flags);
		/* The worker may have set the flag on another CPU. An earlier @at would run a call twice. */
		if (READ_ONCE(direct->ring) == ring && smp_load_acquire(&direct->disturbed)) {
			/* Pairs with memsc_direct_advance(). */
			unsigned int at = smp_load_acquire(&direct->at);

			queue_calls(direct, 0, at, true);
			queue_calls(direct, at + 1, direct->count, false);
		}
		spin_unlock_irqrestore(&ring->lock, flags);
	}
	rcu_read_unlock();
}

void memsc_direct_init(struct memsc_direct *direct)
{
	init_irq_work(&direct->hand_over, worker_blocks);
}
