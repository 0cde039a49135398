// SPDX-License-Identifier: GPL-2.0
#include "job.h"

#include <linux/sizes.h>
#include <linux/slab.h>

#include "batch.h"
#include "compat/compat.h"
#include "core/trace.h"
#include "pool/dispatch.h"
#include "pool/interrupt.h"
#include "programs.h"
#include "ring/stats.h"
#include "unordered.h"

/* The most that a cache keeps. */
#define OLD_JOBS 256

enum {
	JOB_WOKEN, /* on the ready list; or running, and must look again before it sleeps */
	JOB_RUNNING,
	JOB_ASLEEP,
};

static struct memsc_job *reuse(struct memsc_job_cache *cache, unsigned int count)
{
	struct memsc_job *job =
		list_first_entry_or_null(&cache->jobs, struct memsc_job, ready_node);

	if (!job || job->count != count)
		return NULL;
	list_del(&job->ready_node);
	cache->count--;
	return job;
}

struct memsc_job *memsc_job_alloc(struct memsc_job_cache *cache, struct memsc_ring *ring,
				  struct memsc_pool *pool, unsigned int count)
{
	struct memsc_job *job =
		reuse(cache, count) ?: kmalloc(struct_size(job, steps, count), GFP_KERNEL_ACCOUNT);

	if (!job)
		return NULL;
	job->ring = ring;
	job->pool = pool;
	atomic_set(&job->state, JOB_WOKEN);
	job->runner = NULL;
	job->stop = MEMSC_STOP_NONE;
	job->cleaning = false;
	job->count = count;
	job->at = 0;
	job->served = 0;
	job->bounce = 0;
	job->failed = false;
	job->has_deadline = false;
	job->park.watch.file = NULL;
	job->await.watches = NULL;
	job->program = NULL;
	job->watches = (struct memsc_charge){};
	return job;
}

void memsc_job_free(struct memsc_job_cache *cache, struct memsc_job *job)
{
	if (cache->count == OLD_JOBS) {
		kfree(job);
		return;
	}
	list_add(&job->ready_node, &cache->jobs);
	cache->count++;
}

void memsc_job_forget_old(struct memsc_job_cache *cache)
{
	struct memsc_job *job, *next;

	list_for_each_entry_safe(job, next, &cache->jobs, ready_node)
		kfree(job);
	memsc_job_cache_init(cache);
}

/* From any context. The caller holds a lock that the job must take before it can be freed. */
void memsc_job_wake(struct memsc_job *job)
{
	struct memsc_ring *ring = job->ring;
	unsigned long flags;

	if (job->pool) {
		if (atomic_xchg(&job->state, JOB_WOKEN) == JOB_ASLEEP)
			memsc_pool_enqueue(job->pool, &job->ready_node);
		return;
	}
	/* In one step, so that memsc_batch_drain() finds every job that it was too late to wake. */
	spin_lock_irqsave(&ring->batch_lock, flags);
	if (atomic_xchg(&job->state, JOB_WOKEN) == JOB_ASLEEP)
		memsc_batch_enqueue(ring, &job->ready_node);
	spin_unlock_irqrestore(&ring->batch_lock, flags);
}

/* Fully ordered: whatever happens after the job has looked finds this worker, and leaves a mark. */
void memsc_job_resume(struct memsc_job *job)
{
	WRITE_ONCE(job->runner, current);
	atomic_xchg(&job->state, JOB_RUNNING);
}

/* True if the job now belongs to whoever wakes it. False if that has happened since it last looked. */
bool memsc_job_sleep(struct memsc_job *job)
{
	spin_lock_irq(&job->ring->lock);
	job->runner = NULL;
	spin_unlock_irq(&job->ring->lock);
	if (atomic_cmpxchg(&job->state, JOB_RUNNING, JOB_ASLEEP) == JOB_RUNNING)
		return true;
	memsc_job_resume(job);
	return false;
}

/* Puts a running job behind the others that are ready. It is then no longer the caller's. */
void memsc_job_yield(struct memsc_job *job)
{
	spin_lock_irq(&job->ring->lock);
	job->runner = NULL;
	spin_unlock_irq(&job->ring->lock);
	atomic_set(&job->state, JOB_WOKEN);
	memsc_pool_enqueue(job->pool, &job->ready_node);
}

/* The runner leaves a job under the same lock, and does its chores before it starts another. */
void memsc_job_stop(struct memsc_job *job, enum memsc_stop stop)
{
	struct task_struct *runner;

	lockdep_assert_held(&job->ring->lock);

	if (job->stop && stop != MEMSC_STOP_ABORT)
		return;
	WRITE_ONCE(job->stop, stop);
	/* Its barrier pairs with memsc_job_resume() and begin_step(). */
	memsc_job_wake(job);
	runner = READ_ONCE(job->runner);
	if (runner && (stop == MEMSC_STOP_ABORT || !READ_ONCE(job->cleaning)))
		memsc_interrupt_send(runner);
}

/* Whether the current step should give up. */
bool memsc_job_stopped(struct memsc_job *job)
{
	enum memsc_stop stop = READ_ONCE(job->stop);

	return stop == MEMSC_STOP_ABORT || (stop && !job->cleaning) || memsc_worker_is_dying();
}

static enum hrtimer_restart deadline_passes(struct hrtimer *timer)
{
	struct memsc_job *job = container_of(timer, struct memsc_job, deadline);
	unsigned long flags;

	spin_lock_irqsave(&job->ring->lock, flags);
	memsc_job_stop(job, MEMSC_STOP_DEADLINE);
	spin_unlock_irqrestore(&job->ring->lock, flags);
	return HRTIMER_NORESTART;
}

void memsc_job_arm_deadline(struct memsc_job *job)
{
	const struct memsc_entry *first = &job->steps[0].call;

	job->has_deadline = first->flags & MEMSC_ENTRY_DEADLINE;
	if (!job->has_deadline)
		return;
	compat_hrtimer_setup(&job->deadline, deadline_passes);
	hrtimer_start(&job->deadline, min_t(u64, first->deadline, KTIME_MAX), HRTIMER_MODE_ABS);
}

static bool succeeded(const struct memsc_entry *call)
{
	return (call->state == MEMSC_DONE || call->state == MEMSC_SIGNALLED) &&
	       !IS_ERR_VALUE((unsigned long)call->result);
}

/* Replaces references by results. False if one is to a step that failed. */
static bool resolve(struct memsc_job *job, struct memsc_entry *call)
{
	for (int arg = 0; (call->flags & MEMSC_ENTRY_REFS) >> arg; arg++) {
		const struct memsc_entry *earlier;

		if (!(call->flags & MEMSC_ENTRY_REF(arg)))
			continue;
		earlier = &job->steps[array_index_nospec(call->args[arg], job->at)].call;
		if (!succeeded(earlier))
			return false;
		call->args[arg] = earlier->result;
	}
	call->flags &= ~MEMSC_ENTRY_REFS;
	return true;
}

/* As memsc_await_begin(), within the user's limit on memory. */
enum memsc_bounce memsc_job_await(struct memsc_job *job, const struct memsc_entry *call)
{
	unsigned int count = min_t(unsigned int, call->args[1], MEMSC_MAX_POLLED);

	if (count > MEMSC_RESERVED_WATCHES &&
	    memsc_quota_raise(&job->watches, MEMSC_QUOTA_KILOBYTES,
			      DIV_ROUND_UP(memsc_watches_size(count), SZ_1K)))
		return MEMSC_BOUNCE_NO_WORKER;
	return memsc_await_begin(job, call);
}

/* Makes a checked call, and stays with it however long it blocks. */
static enum memsc_state run_blocking(struct memsc_worker *worker, struct memsc_job *job,
				     const struct memsc_entry *call, long *result)
{
	enum memsc_bounce reason = memsc_call_dispatch(worker, call, memsc_traits(call), result);

	while (!reason && memsc_call_restarts(*result)) {
		memsc_worker_do_chores(worker);
		if (memsc_job_stopped(job))
			break;
		if (*result == -ERESTART_RESTARTBLOCK)
			*result = memsc_call_continue(worker, call);
		else
			reason = memsc_call_run(worker, job->ring, call, result);
	}
	if (reason) {
		*result = reason;
		return MEMSC_BOUNCED;
	}
	return memsc_job_stopped(job) ? memsc_call_interrupted(call, result) : MEMSC_DONE;
}

/* Returns the state in which the current step ends, or MEMSC_POSTED if the job has gone to sleep. */
static enum memsc_state run_step(struct memsc_worker *worker, struct memsc_job *job,
				 struct memsc_entry *call, long *result)
{
	bool may_park = !job->park.watch.file;
	enum memsc_state state;
	unsigned int traits;

	if (unlikely(job->program))
		return memsc_program_step(worker, job, call, result);
	for (;;) {
		if (job->await.watches) {
			/* Its report may wait for a page fault. */
			memsc_worker_may_block(worker);
			return memsc_await_run(job, call, result);
		}
		if (job->park.watch.file) {
			state = memsc_park_run(worker, job, call, result);
			if (state != MEMSC_FREE)
				return state;
			may_park = false;
		}
		/* A stop sets its flag before it interrupts, so clearing the interrupt loses nothing. */
		if (memsc_worker_has_chores())
			memsc_worker_do_chores(worker);

		*result = job->failed ? MEMSC_CANCELED_CHAIN : MEMSC_CANCELED_EARLY;
		if (job->never_starts || memsc_job_stopped(job))
			return MEMSC_CANCELED;
		*result = job->bounce;
		if (job->bounce)
			return MEMSC_BOUNCED;
		*result = MEMSC_CANCELED_CHAIN;
		if ((job->failed && !(call->flags & MEMSC_ENTRY_CLEANUP)) || !resolve(job, call))
			return MEMSC_CANCELED;
		if (unlikely(call->nr == MEMSC_NR_RUN))
			return memsc_program_step(worker, job, call, result);
		/* Not before the chores: the operator may change the table while they sleep. */
		traits = memsc_traits(call);
		*result = memsc_call_check(worker, job->ring, call, traits);
		if (*result)
			return MEMSC_BOUNCED;

		if (memsc_await_suits(call)) {
			/* Reading its list may wait for a page fault. */
			memsc_worker_may_block(worker);
			*result = memsc_job_await(job, call);
			if (!*result)
				continue;
			/* Some files answer a poll according to who asks. */
			if (job->ring->flags & MEMSC_RING_SHARED)
				return MEMSC_BOUNCED;
		}
		if (!may_park || !(traits & MEMSC_T_FD0) ||
		    worker->caller.first_file != MEMSC_FILE_POLLED || !memsc_park_begin(job, call))
			return run_blocking(worker, job, call, result);
	}
}

/* An interrupt for a stop either lands before a clean-up step's chores, or is not sent. */
static void begin_step(struct memsc_job *job, const struct memsc_entry *call)
{
	bool cleaning = call->flags & MEMSC_ENTRY_CLEANUP;

	if (job->cleaning == cleaning)
		return;
	/* Pairs with memsc_job_stop(). */
	smp_store_mb(job->cleaning, cleaning);
	if (READ_ONCE(job->stop)) {
		spin_lock_irq(&job->ring->lock);
		spin_unlock_irq(&job->ring->lock);
	}
}

void memsc_job_end_step(struct memsc_job *job, enum memsc_state state, long result)
{
	struct memsc_entry *call = &job->steps[job->at].call;

	if (state == MEMSC_CANCELED && !job->failed && READ_ONCE(job->stop) == MEMSC_STOP_DEADLINE)
		result = MEMSC_CANCELED_DEADLINE;
	call->state = state;
	call->result = result;
	if (unlikely(job->watches.account))
		memsc_quota_refund(&job->watches);

	if (state == MEMSC_BOUNCED) {
		memsc_stats_bounce(job->ring, call->nr, result);
		job->bounce = result;
	} else if (!succeeded(call)) {
		job->failed = true;
	}
	if (state == MEMSC_DONE || state == MEMSC_SIGNALLED) {
		trace_memsc_call(job->ring->owner, call, result);
		job->served++;
	}
}

void memsc_job_end(struct memsc_job_cache *cache, struct memsc_job *job)
{
	if (job->has_deadline)
		hrtimer_cancel(&job->deadline);
	memsc_unordered_finish(cache, job);
}

/* Runs the job until it ends or goes to sleep. Either way it is no longer the caller's. */
void memsc_job_run(struct memsc_worker *worker, struct memsc_job *job)
{
	memsc_job_resume(job);
	for (; job->at < job->count; job->at++) {
		struct memsc_entry *call = &job->steps[job->at].call;
		enum memsc_state state;
		long result;

		begin_step(job, call);
		memsc_keys_wear(worker, job->ring, call);
		state = run_step(worker, job, call, &result);
		if (state == MEMSC_POSTED)
			return;
		if (memsc_call_settle_on(job->ring) && state == MEMSC_DONE)
			state = MEMSC_SIGNALLED;
		memsc_job_end_step(job, state, result);
	}
	memsc_job_end(&worker->old_jobs, job);
}

/* False if no job was ready. */
bool memsc_job_run_next(struct memsc_worker *worker)
{
	struct list_head *node = memsc_pool_dequeue(worker->pool);

	if (node)
		memsc_job_run(worker, list_entry(node, struct memsc_job, ready_node));
	return node;
}
