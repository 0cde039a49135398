// SPDX-License-Identifier: GPL-2.0
#include "unordered.h"

#include "job.h"
#include "pool/spawn.h"
#include "ring/notify.h"
#include "ring/stats.h"

/* Jobs from one ring before the others get their turn. */
#define BUDGET 32

/* The entries at the head of the stream: one, or the steps of a chain. */
struct chain {
	unsigned long taken; /* the ring's count when this was read */
	unsigned int count;
	unsigned int next; /* where the stream goes on */
	bool valid;
	u16 slots[MEMSC_MAX_CHAIN];
};

/* For a slot that memsc_ring_entry() has found. */
static struct hlist_head *bucket(struct memsc_ring *ring, unsigned int slot)
{
	if (slot >= MEMSC_FIRST_SLOTS)
		return &ring->more_jobs[slot % MEMSC_MORE_JOB_BUCKETS];
	return &ring->jobs[slot % MEMSC_JOB_BUCKETS];
}

static bool holds(const struct chain *chain, unsigned int slot)
{
	for (unsigned int i = 0; i < chain->count; i++)
		if (chain->slots[i] == slot)
			return true;
	return false;
}

/* Follows the links, which copy_steps() does not read again. False if nothing is posted. */
static bool measure(struct memsc_ring *ring, struct chain *chain)
{
	struct memsc_entry *entry;

	/* Pairs with take(). If the slot is newer than the count, take() refuses the chain. */
	chain->taken = smp_load_acquire(&ring->taken);
	chain->next = READ_ONCE(ring->unordered_slot);
	chain->count = 0;
	chain->valid = false;
	entry = memsc_ring_entry(ring, chain->next);

	while (chain->count < MEMSC_MAX_CHAIN && memsc_entry_posted(entry)) {
		bool linked = READ_ONCE(entry->flags) & MEMSC_ENTRY_LINK;
		unsigned int next = READ_ONCE(entry->next);

		chain->slots[chain->count++] = chain->next;
		entry = memsc_ring_entry(ring, next);
		if (!entry || holds(chain, next))
			break;
		chain->next = next;
		if (!linked) {
			chain->valid = true;
			return true;
		}
	}
	if (!chain->count)
		return false;
	/* There is no telling where a broken chain ends, so the stream stays at its start. */
	chain->count = 1;
	chain->next = chain->slots[0];
	return true;
}

static bool step_is_valid(const struct memsc_entry *call, unsigned int index)
{
	if ((call->flags & ~MEMSC_UNORDERED_FLAGS) ||
	    (index && (call->flags & MEMSC_ENTRY_DEADLINE)))
		return false;
	for (int arg = 0; (call->flags & MEMSC_ENTRY_REFS) >> arg; arg++)
		if ((call->flags & MEMSC_ENTRY_REF(arg)) && call->args[arg] >= index)
			return false;
	return true;
}

static bool copy_steps(struct memsc_ring *ring, const struct chain *chain, struct memsc_job *job)
{
	for (unsigned int i = 0; i < chain->count; i++) {
		job->steps[i].slot = chain->slots[i];
		memsc_entry_copy(&job->steps[i].call, memsc_ring_entry(ring, chain->slots[i]));
		if (!step_is_valid(&job->steps[i].call, i))
			return false;
	}
	return true;
}

/* Moves the stream past @chain. False if someone else has. */
static bool take(struct memsc_ring *ring, const struct chain *chain)
{
	lockdep_assert_held(&ring->lock);

	if (ring->taken != chain->taken)
		return false;
	WRITE_ONCE(ring->unordered_slot, chain->next);
	WRITE_ONCE(ring->unordered.head, memsc_ring_entry(ring, chain->next));
	/* Pairs with measure(). */
	smp_store_release(&ring->taken, chain->taken + 1);
	/* Before the cancel byte is read, for an owner that cannot reach the device. */
	smp_store_mb(ring->control->taken, chain->taken + 1);
	return true;
}

/* The owner takes the summary, then the word, then reads the state. Each barrier keeps that order. */
static void mark_done(struct memsc_ring *ring, unsigned int slot)
{
	/* After the state. */
	smp_mb__before_atomic();
	set_bit(slot, ring->done);
	/* After the word. */
	smp_mb__after_atomic();
	set_bit(slot / 64, (unsigned long *)ring->control->done_summary);
}

static void bounce(struct memsc_ring *ring, const struct chain *chain, enum memsc_bounce reason)
{
	spin_lock_irq(&ring->lock);
	if (take(ring, chain)) {
		/* A canceled chain has been promised that it will not run, not even as a trap. */
		bool canceled = READ_ONCE(memsc_ring_entry(ring, chain->slots[0])->cancel);

		for (unsigned int i = chain->count; i--;) {
			struct memsc_entry *entry = memsc_ring_entry(ring, chain->slots[i]);

			if (canceled) {
				memsc_entry_finish(entry, MEMSC_CANCELED, MEMSC_CANCELED_EARLY);
			} else {
				memsc_stats_bounce(ring, READ_ONCE(entry->nr), reason);
				memsc_entry_finish(entry, MEMSC_BOUNCED, reason);
			}
		}
		mark_done(ring, chain->slots[0]);
	}
	spin_unlock_irq(&ring->lock);
	memsc_notify(ring);
}

/* For a ring without workers. */
void memsc_unordered_dismiss(struct memsc_ring *ring, enum memsc_bounce reason)
{
	struct chain chain;

	for (unsigned int i = 0; i < ring->slots && ring->jobs && measure(ring, &chain); i++) {
		bounce(ring, &chain, chain.valid ? reason : MEMSC_BOUNCE_INVALID);
		cond_resched();
	}
}

/* From here on a cancel finds the job. One that came earlier has set the cancel byte. */
static bool admit(struct memsc_ring *ring, const struct chain *chain, struct memsc_job *job)
{
	bool admitted;

	spin_lock_irq(&ring->lock);
	admitted = !ring->dead && ring->pool == job->pool && take(ring, chain);
	if (admitted) {
		hlist_add_head(&job->ring_node, bucket(ring, chain->slots[0]));
		WRITE_ONCE(ring->nr_jobs, ring->nr_jobs + 1);
		if (job->pool)
			atomic_inc(&job->pool->users);
		memsc_ring_get(ring);
		job->never_starts = READ_ONCE(memsc_ring_entry(ring, chain->slots[0])->cancel);
	}
	spin_unlock_irq(&ring->lock);
	return admitted;
}

/* Returns a job for the chain at the head, or NULL if that was bounced or is not this pool's. */
static struct memsc_job *make_job(struct memsc_job_cache *cache, struct memsc_ring *ring,
				  struct memsc_pool *pool, const struct chain *chain)
{
	struct memsc_job *job;

	/* Only links that go round in a circle can start more jobs than there are slots. */
	if (!chain->valid || READ_ONCE(ring->nr_jobs) >= READ_ONCE(ring->slots)) {
		bounce(ring, chain, MEMSC_BOUNCE_INVALID);
		return NULL;
	}
	if (!pool && chain->count > 1) {
		bounce(ring, chain, MEMSC_BOUNCE_CALL);
		return NULL;
	}
	job = memsc_job_alloc(cache, ring, pool, chain->count);
	if (!job) {
		bounce(ring, chain, MEMSC_BOUNCE_NO_WORKER);
		return NULL;
	}
	if (!copy_steps(ring, chain, job))
		bounce(ring, chain, MEMSC_BOUNCE_INVALID);
	else if (admit(ring, chain, job))
		return job;
	memsc_job_free(cache, job);
	return NULL;
}

/*
 * Takes what is at the head of the stream for @pool, which is NULL on a batch ring. False if
 * nothing is posted. Otherwise *@job is the caller's to run, or NULL.
 */
bool memsc_unordered_take(struct memsc_job_cache *cache, struct memsc_ring *ring,
			  struct memsc_pool *pool, struct memsc_job **job)
{
	struct chain chain;

	if (!measure(ring, &chain))
		return false;
	*job = make_job(cache, ring, pool, &chain);
	if (*job)
		memsc_job_arm_deadline(*job);
	return true;
}

void memsc_unordered_serve(struct memsc_worker *worker, struct memsc_ring *ring)
{
	struct memsc_pool *pool = worker->pool;
	struct memsc_job *job;

	memsc_stats_batch(&ring->unordered);
	for (int i = 0; i < BUDGET && memsc_worker_is_poller(worker) &&
			!memsc_worker_has_chores() && READ_ONCE(ring->pool) == pool &&
			memsc_unordered_take(&worker->old_jobs, ring, pool, &job);
	     i++) {
		if (!job)
			continue;
		if (pool->parallel && memsc_unordered_waits(ring)) {
			memsc_worker_add_runner(pool);
			memsc_pool_enqueue(pool, &job->ready_node);
		} else {
			memsc_job_run(worker, job);
		}
	}
}

static void count_served(struct memsc_ring *ring, unsigned int calls)
{
	lockdep_assert_held(&ring->lock);

	ring->unordered.served += calls;
	WRITE_ONCE(ring->control->served[MEMSC_UNORDERED], ring->unordered.served);
}

/* For the calls of a job that may never end. */
void memsc_unordered_count(struct memsc_ring *ring, unsigned int calls)
{
	spin_lock_irq(&ring->lock);
	count_served(ring, calls);
	spin_unlock_irq(&ring->lock);
}

/* Publishes the outcome of every step, and frees the job. */
void memsc_unordered_finish(struct memsc_job_cache *cache, struct memsc_job *job)
{
	struct memsc_ring *ring = job->ring;

	spin_lock_irq(&ring->lock);
	hlist_del(&job->ring_node);
	WRITE_ONCE(ring->nr_jobs, ring->nr_jobs - 1);
	count_served(ring, job->served);
	for (unsigned int i = job->count; i--;) {
		const struct memsc_step *step = &job->steps[i];

		memsc_entry_finish(memsc_ring_entry(ring, step->slot), step->call.state,
				   step->call.result);
	}
	mark_done(ring, job->steps[0].slot);
	spin_unlock_irq(&ring->lock);
	memsc_notify(ring);

	if (job->pool)
		memsc_pool_unuse(job->pool);
	memsc_job_free(cache, job);
	memsc_ring_put(ring);
}

/* True if the slot's job is in flight, and will now end as soon as it can. */
bool memsc_unordered_cancel(struct memsc_ring *ring, unsigned int slot)
{
	struct memsc_job *job;

	if (!ring->jobs || !memsc_ring_entry(ring, slot))
		return false;
	spin_lock_irq(&ring->lock);
	hlist_for_each_entry(job, bucket(ring, slot), ring_node) {
		if (job->steps[0].slot == slot) {
			memsc_job_stop(job, MEMSC_STOP_CANCEL);
			break;
		}
	}
	spin_unlock_irq(&ring->lock);
	return job;
}

static void abort_all(struct memsc_ring *ring, struct hlist_head *buckets, unsigned int count)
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

/* For a dead ring. */
void memsc_unordered_abort(struct memsc_ring *ring)
{
	abort_all(ring, ring->jobs, MEMSC_JOB_BUCKETS);
	abort_all(ring, READ_ONCE(ring->more_jobs), MEMSC_MORE_JOB_BUCKETS);
}
