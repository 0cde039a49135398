// SPDX-License-Identifier: GPL-2.0
#include "complete.h"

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

/* Until now the follower has looked as if it were woken, so that no stop has put it on its queue. */
static void start_follower(struct memsc_job *job)
{
	struct memsc_job *follower = job->follower;

	follower->follows = false;
	if (job->bounce)
		follower->bounce = MEMSC_BOUNCE_AFTER;
	/* memsc_table_abort() may have cut @job short, and not have come to the follower yet. */
	if (job->waiter.ring->dead)
		WRITE_ONCE(follower->stop, MEMSC_STOP_ABORT);
	atomic_set(&follower->waiter.state, MEMSC_WAITER_ASLEEP);
	memsc_waiter_wake(&follower->waiter);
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

/* Writes the results of a list of @ring's jobs, and announces them with one mark for each word. */
static void publish(struct memsc_kring *ring, struct list_head *jobs)
{
	unsigned int word = BIT_WORD(memsc_job_first(jobs)->slot);
	unsigned long bits = 0;
	struct memsc_job *job;

	list_for_each_entry(job, jobs, waiter.node) {
		struct memsc_job_step *step = job->steps;

		if (unlikely(BIT_WORD(job->slot) != word)) {
			memsc_complete_mark(ring, word, bits);
			word = BIT_WORD(job->slot);
			bits = 0;
		}
		bits |= BIT_MASK(job->slot);
		/* The first step ends last: the owner takes its state for the whole chain's. */
		for (unsigned int i = job->count; unlikely(--i);)
			memsc_entry_finish(step[i].entry, step[i].call.state, step[i].call.result);
		memsc_entry_finish(step->entry, step->call.state, step->call.result);
		if (unlikely(job->follower))
			start_follower(job);
	}
	memsc_complete_mark(ring, word, bits);
}

/* Completes the jobs at the front of the list that belong to @ring, and returns their number. */
static unsigned int complete_on(struct memsc_kring *ring, struct list_head *jobs)
{
	unsigned int count = 0, served = 0;
	struct memsc_job *job;
	LIST_HEAD(done);
	bool last;

	spin_lock_irq(&ring->lock);
	list_for_each_entry(job, jobs, waiter.node) {
		if (job->waiter.ring != ring)
			break;
		__hlist_del(&job->ring_node);
		served += job->served;
		count++;
	}
	list_cut_before(&done, jobs, &job->waiter.node);
	/* Before the results, so that an owner that has one finds it counted, and its job gone. */
	WRITE_ONCE(ring->nr_jobs, ring->nr_jobs - count);
	count_served(ring, served);
	publish(ring, &done);
	memsc_table_recycle(ring, &done, count);
	last = ring->held_by_jobs && !ring->nr_jobs;
	spin_unlock_irq(&ring->lock);
	memsc_notify(ring);
	if (unlikely(last))
		memsc_ring_put(ring);
	return count;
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
