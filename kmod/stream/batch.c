// SPDX-License-Identifier: GPL-2.0
#include "batch.h"

#include "async.h"
#include "complete.h"
#include "unordered.h"

/* Jobs that are taken off the run queue, and completed, at a time. */
#define JOBS_AT_ONCE 16

/* The thread's signal mask, which is changed at its first write. */
struct saved_mask {
	bool changed;
	sigset_t mask;
};

/* A write's SIGPIPE is meant for whoever posted it, and must not kill through this thread. */
static void block_signals(struct saved_mask *saved)
{
	sigset_t signals;

	if (saved->changed)
		return;
	siginitset(&signals, MEMSC_CALL_SIGNALS);
	sigprocmask(SIG_BLOCK, &signals, &saved->mask);
	saved->changed = true;
}

/* Opens the job's poll set, or returns why the call bounces. */
static enum memsc_bounce begin(struct memsc_job *job, const struct memsc_entry *call,
			       unsigned int traits)
{
	enum memsc_bounce reason = memsc_call_check_batched(call);

	if (!reason && !(traits & (MEMSC_T_IN | MEMSC_T_OUT)) && !memsc_is_untimed_poll(call))
		reason = MEMSC_BOUNCE_CALL;
	return reason ?: memsc_async_begin(job, call, traits);
}

/* Returns the state in which the call ends, or MEMSC_POSTED if the job is no longer the caller's. */
static enum memsc_state run_call(struct memsc_job *job, const struct memsc_entry *call,
				 unsigned int traits, long *result)
{
	bool is_new = !job->files.watches;
	enum memsc_state state;

	if (is_new) {
		*result = MEMSC_CANCELED_EARLY;
		if (memsc_job_stopped(job))
			return MEMSC_CANCELED;
		*result = begin(job, call, traits);
		if (*result)
			return MEMSC_BOUNCED;
	}
	state = memsc_async_run(job, call, is_new, result);
	if (state != MEMSC_FREE)
		return state;
	*result = MEMSC_BOUNCE_WOULD_BLOCK;
	return MEMSC_BOUNCED;
}

/* Runs the jobs on a list, and completes those that end. @saved is NULL if all have been stopped. */
static void run_jobs(struct list_head *jobs, struct saved_mask *saved)
{
	struct memsc_job *job;
	LIST_HEAD(ended);

	while ((job = memsc_job_first(jobs))) {
		struct memsc_entry *call = &job->steps[0].call;
		unsigned int traits = memsc_traits(call);
		bool writes = saved && (traits & MEMSC_T_OUT);
		/* A signal that was pending before is the thread's own, and not the call's. */
		bool collects = writes && !memsc_call_has_signals();
		enum memsc_state state;
		long result;

		list_del(&job->waiter.node);
		if (writes)
			block_signals(saved);
		memsc_job_enter(job);
		memsc_work_begin(job->waiter.ring, call, &job->began, job->files.watches);
		state = run_call(job, call, traits, &result);
		if (collects && memsc_call_has_signals() && memsc_call_take_signals() &&
		    state == MEMSC_DONE)
			state = MEMSC_SIGNALLED;
		if (state == MEMSC_POSTED)
			continue;
		memsc_job_end_step(job, call, state, result);
		memsc_job_leave(job);
		list_add_tail(&job->waiter.node, &ended);
	}
	memsc_work_leave();
	memsc_complete_jobs(&ended);
}

/*
 * Ends the jobs of a dead ring, without sleeping. Those that a thread is running are left to that
 * thread, which comes here afterwards.
 */
void memsc_batch_drain(struct memsc_kring *ring)
{
	struct memsc_job *job;
	LIST_HEAD(jobs);

	while (!memsc_queue_empty(&ring->ready)) {
		memsc_queue_exchange(&ring->ready, &jobs, 0, 1, JOBS_AT_ONCE);
		/* memsc_table_abort() may not have come to these yet. */
		spin_lock_irq(&ring->lock);
		list_for_each_entry(job, &jobs, waiter.node)
			WRITE_ONCE(job->stop, MEMSC_STOP_ABORT);
		spin_unlock_irq(&ring->lock);
		run_jobs(&jobs, NULL);
	}
}

/* Does what can be done without waiting, but stops for a signal, and for a ring that never empties. */
void memsc_batch_run(struct memsc_kring *ring)
{
	unsigned int rounds = 2 * READ_ONCE(ring->slots) / JOBS_AT_ONCE;
	struct saved_mask saved = {};
	LIST_HEAD(jobs);

	while (rounds-- && !READ_ONCE(ring->dead) && memsc_batch_has_work(ring)) {
		/* New calls come first, as they often let waiting ones go on. */
		if (memsc_unordered_waits(ring))
			memsc_unordered_take(ring, NULL, &jobs);
		else
			memsc_queue_exchange(&ring->ready, &jobs, 0, 1, JOBS_AT_ONCE);
		run_jobs(&jobs, &saved);
		if (task_sigpending(current))
			break;
		cond_resched();
	}
	if (saved.changed)
		sigprocmask(SIG_SETMASK, &saved.mask, NULL);
	if (READ_ONCE(ring->control->runnable)) {
		/* memsc_waiter_wake() queues a job and then sets the flag, so one side leaves it set. */
		smp_store_mb(ring->control->runnable, 0);
		if (!memsc_queue_empty(&ring->ready))
			WRITE_ONCE(ring->control->runnable, 1);
	}
	/* Either the ring's killer has seen a job that was woken meanwhile, or this sees the death. */
	if (READ_ONCE(ring->dead))
		memsc_batch_drain(ring);
}
