// SPDX-License-Identifier: GPL-2.0
#include "table.h"

#include <linux/slab.h>

#include "direct.h"

/* The most completed jobs that a ring keeps for reuse. */
#define FREE_JOBS 256

struct memsc_job *memsc_table_find(struct memsc_kring *ring, unsigned int slot)
{
	struct memsc_job *job;

	hlist_for_each_entry(job, memsc_job_bucket(ring, slot), ring_node)
		if (job->slot == slot)
			break;
	return job;
}

/* Frees the first of the ring's free jobs, if it can spare any. */
void memsc_table_shrink(struct memsc_kring *ring)
{
	struct memsc_job *job = memsc_job_first(&ring->free_jobs);

	if (!ring->nr_free_jobs)
		return;
	list_del(&job->waiter.node);
	ring->nr_free_jobs--;
	kfree(job);
}

/* Keeps a list of @count jobs for reuse, or frees them. */
void memsc_table_recycle(struct memsc_kring *ring, struct list_head *jobs, unsigned int count)
{
	lockdep_assert_held(&ring->lock);

	list_splice(jobs, &ring->free_jobs);
	ring->nr_free_jobs += count;
	while (unlikely(ring->nr_free_jobs > (ring->dead ? 0 : FREE_JOBS)))
		memsc_table_shrink(ring);
}

/* Adds a free job with room for @steps. Takes the ring's lock. False when out of memory. */
bool memsc_table_grow(struct memsc_kring *ring, unsigned int steps)
{
	size_t size = memsc_job_size(steps);
	struct memsc_job *job = kmalloc(size, GFP_KERNEL_ACCOUNT);
	LIST_HEAD(jobs);

	if (!job)
		return false;
	job->room = min_t(size_t, (size - sizeof(*job)) / sizeof(*job->steps), MEMSC_MAX_CHAIN);
	job->waiter.ring = ring;
	/* A job that has ended leaves these so. */
	job->thread = NULL;
	job->program = NULL;
	job->files.watches = NULL;
	list_add(&job->waiter.node, &jobs);
	spin_lock_irq(&ring->lock);
	memsc_table_recycle(ring, &jobs, 1);
	spin_unlock_irq(&ring->lock);
	return true;
}

/* Makes the slot's call end as soon as it can. False if there is none, or it has yet to start and never will. */
bool memsc_table_cancel(struct memsc_kring *ring, unsigned int slot)
{
	struct memsc_direct_call *call;
	struct memsc_direct *direct;
	struct memsc_job *job;
	bool running;

	if (!ring->jobs || !memsc_ring_entry(ring, slot))
		return false;
	spin_lock_irq(&ring->lock);
	job = memsc_table_find(ring, slot);
	if (job)
		memsc_job_stop(job, MEMSC_STOP_CANCEL);
	call = memsc_direct_find(ring, slot, &direct);
	if (call)
		memsc_direct_stop(direct, call);
	running = call || (job && !job->follows);
	spin_unlock_irq(&ring->lock);
	return running;
}

static void abort_all(struct memsc_kring *ring, struct hlist_head *buckets, unsigned int count)
{
	for (unsigned int i = 0; buckets && i < count; i++) {
		struct memsc_job *job;

		if (hlist_empty(&buckets[i]))
			continue;
		spin_lock_irq(&ring->lock);
		hlist_for_each_entry(job, &buckets[i], ring_node)
			memsc_job_stop(job, MEMSC_STOP_ABORT);
		spin_unlock_irq(&ring->lock);
	}
}

/* For a ring that has just died. Its jobs have relied on its life, and now get one reference. */
void memsc_table_abort(struct memsc_kring *ring)
{
	struct memsc_direct *direct;

	spin_lock_irq(&ring->lock);
	hlist_for_each_entry(direct, &ring->direct, ring_node)
		memsc_direct_stop(direct, NULL);
	ring->held_by_jobs = ring->nr_jobs;
	if (ring->held_by_jobs)
		memsc_ring_get(ring);
	while (ring->nr_free_jobs)
		memsc_table_shrink(ring);
	spin_unlock_irq(&ring->lock);
	abort_all(ring, ring->jobs, MEMSC_JOB_BUCKETS);
	abort_all(ring, READ_ONCE(ring->more_jobs), MEMSC_MORE_JOB_BUCKETS);
}
