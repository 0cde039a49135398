// SPDX-License-Identifier: GPL-2.0
#include "complete.h"

#include "pool/pool.h"
#include "ring/notify.h"
#include "table.h"

/*
 * Sets @bits in a @word of the completion map. The owner takes the summary, then the word, then reads
 * the states. Each barrier keeps that order.
 */
void memsc_complete_mark(struct memsc_kring *ring, unsigned int word, unsigned long bits)
{
	/* After the states. */
	smp_mb__before_atomic();
	atomic_long_or(bits, (atomic_long_t *)&ring->done[word]);
	/* After the word. */
	smp_mb__after_atomic();
	set_bit(word, (unsigned long *)ring->control->done_summary);
}

static noinline void start_follower(struct memsc_job *follower, bool after_bounce)
{
	follower->follows = false;
	if (after_bounce)
		follower->bounce = MEMSC_BOUNCE_AFTER;
	/* memsc_table_abort() may have cut the call before short, and not have come to this one yet. */
	if (follower->waiter.ring->dead)
		WRITE_ONCE(follower->stop, MEMSC_STOP_ABORT);
	memsc_job_queue(follower);
}

static void count_served(struct memsc_kring *ring, unsigned int calls)
{
	lockdep_assert_held(&ring->lock);

	ring->unordered.served += calls;
	WRITE_ONCE(ring->control->served[MEMSC_UNORDERED], ring->unordered.served);
}

/* For the calls of a job that may never end. */
void memsc_complete_count(struct memsc_kring *ring, unsigned int calls)
{
	spin_lock_irq(&ring->lock);
	count_served(ring, calls);
	spin_unlock_irq(&ring->lock);
}

/* The bits for one word of the completion map that are yet to be set. */
struct marks {
	unsigned int word;
	unsigned long bits;
};

/* Ends the @entry in @slot as its copy @call has ended. Neighbours share one mark. */
static __always_inline void publish(struct memsc_kring *ring, struct marks *marks,
				    unsigned int slot, struct memsc_entry *entry,
				    const struct memsc_entry *call)
{
	if (BIT_WORD(slot) != marks->word) {
		if (marks->bits)
			memsc_complete_mark(ring, marks->word, marks->bits);
		*marks = (struct marks){ BIT_WORD(slot) };
	}
	marks->bits |= BIT_MASK(slot);
	memsc_entry_finish(entry, call->state, call->result);
}

/* Comes before the results, so that an owner that has one finds it counted, and its job gone. */
static void count_ended(struct memsc_kring *ring, unsigned int count, unsigned int served)
{
	WRITE_ONCE(ring->nr_jobs, ring->nr_jobs - count);
	count_served(ring, served);
}

/* Announces the results of @count calls, and frees their @jobs. */
static void announce_and_unlock(struct memsc_kring *ring, struct marks marks,
				struct list_head *jobs, unsigned int count) __releases(&ring->lock)
{
	bool last = count && ring->held_by_jobs && !ring->nr_jobs;

	if (count)
		memsc_complete_mark(ring, marks.word, marks.bits);
	memsc_table_recycle(ring, jobs, count);
	spin_unlock_irq(&ring->lock);
	memsc_notify(ring);
	if (unlikely(last))
		memsc_ring_put(ring);
}

/* Completes the jobs at the front of the list that belong to @ring, and returns their number. */
static unsigned int complete_on(struct memsc_kring *ring, struct list_head *jobs)
{
	unsigned int count = 0, served = 0;
	struct marks marks = {};
	struct memsc_job *job;
	LIST_HEAD(done);

	spin_lock_irq(&ring->lock);
	list_for_each_entry(job, jobs, waiter.node) {
		if (job->waiter.ring != ring)
			break;
		__hlist_del(&job->ring_node);
		served += job->served;
		count++;
	}
	list_cut_before(&done, jobs, &job->waiter.node);
	count_ended(ring, count, served);
	list_for_each_entry(job, &done, waiter.node) {
		struct memsc_job_step *step = job->steps;

		/* The first step ends last: the owner takes its state for the whole chain's. */
		for (unsigned int i = job->count; unlikely(--i);)
			memsc_entry_finish(step[i].entry, step[i].call.state, step[i].call.result);
		publish(ring, &marks, job->slot, step->entry, &step->call);
		if (unlikely(job->follower))
			start_follower(job->follower, job->bounce);
	}
	announce_and_unlock(ring, marks, &done, count);
	return count;
}

/* Publishes the results of the worker's direct calls. Each has ended, or has become a job. */
void memsc_complete_direct(struct memsc_worker *worker)
{
	struct memsc_direct *direct = &worker->direct;
	struct memsc_direct_call *call, *end = direct->calls + direct->count;
	struct memsc_kring *ring = direct->ring;
	unsigned int count = 0, served = 0;
	struct marks marks = {};
	LIST_HEAD(no_jobs);

	spin_lock_irq(&ring->lock);
	for (call = direct->calls; call < end; call++) {
		if (call->entry) {
			served += memsc_state_has_run(call->call.state);
			count++;
		}
	}
	count_ended(ring, count, served);
	for (call = direct->calls; call < end; call++) {
		if (!call->entry)
			continue;
		publish(ring, &marks, call->slot, call->entry, &call->call);
		if (unlikely(call->follower))
			start_follower(call->follower, call->call.state == MEMSC_BOUNCED);
	}
	__hlist_del(&direct->ring_node);
	WRITE_ONCE(direct->ring, NULL);
	direct->count = 0;
	announce_and_unlock(ring, marks, &no_jobs, count);
	if (unlikely(direct->uses_pool))
		memsc_pool_unuse(worker->pool);
}

/* Publishes the results of a list of jobs that have ended, and frees them. Returns their number. */
unsigned int memsc_complete_jobs(struct list_head *jobs)
{
	unsigned int count = 0;

	/* A ring may lose its last reference with its jobs, but is freed only after a grace period. */
	rcu_read_lock();
	while (!list_empty(jobs))
		count += complete_on(memsc_job_first(jobs)->waiter.ring, jobs);
	rcu_read_unlock();
	return count;
}
