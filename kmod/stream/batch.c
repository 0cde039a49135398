// SPDX-License-Identifier: GPL-2.0
#include "batch.h"

#include "call/call.h"
#include "job.h"
#include "ring/stats.h"
#include "unordered.h"

/* One thread's turn at the ring. */
struct turn {
	struct memsc_ring *ring;
	struct memsc_job_cache cache;
	bool masked;
	sigset_t old_mask;
};

/* Under the batch lock. */
void memsc_batch_enqueue(struct memsc_ring *ring, struct list_head *job)
{
	bool first = list_empty(&ring->runnable);

	list_add_tail(job, &ring->runnable);
	if (!first)
		return;
	WRITE_ONCE(ring->control->runnable, 1);
	if (wq_has_sleeper(&ring->sleepers))
		wake_up(&ring->sleepers);
}

static struct memsc_job *dequeue(struct memsc_ring *ring)
{
	struct memsc_job *job;

	spin_lock_irq(&ring->batch_lock);
	job = list_first_entry_or_null(&ring->runnable, struct memsc_job, ready_node);
	if (job)
		list_del(&job->ready_node);
	if (list_empty(&ring->runnable))
		WRITE_ONCE(ring->control->runnable, 0);
	spin_unlock_irq(&ring->batch_lock);
	return job;
}

/* A write's SIGPIPE is meant for whoever posted it, and must not kill through this thread. */
static void mask_signals(struct turn *turn)
{
	sigset_t signals;

	if (turn->masked)
		return;
	siginitset(&signals, MEMSC_CALL_SIGNALS);
	sigprocmask(SIG_BLOCK, &signals, &turn->old_mask);
	turn->masked = true;
}

/* Returns 0 if the job now has something to wait for, or else why it bounces. */
static enum memsc_bounce begin(struct memsc_job *job, const struct memsc_entry *call)
{
	unsigned int traits = memsc_traits(call);
	enum memsc_bounce reason = memsc_call_check_batched(call);

	if (reason)
		return reason;
	if (memsc_await_suits(call))
		return memsc_job_await(job, call);
	if (!(traits & (MEMSC_T_IN | MEMSC_T_OUT)))
		return MEMSC_BOUNCE_CALL;
	return memsc_park_begin(job, call) ? 0 : MEMSC_BOUNCE_FILE;
}

/* Returns the state in which the call ends, or MEMSC_POSTED if the job is no longer the caller's. */
static enum memsc_state go_on(struct memsc_job *job, const struct memsc_entry *call, long *result)
{
	enum memsc_state state;

	if (!job->park.watch.file && !job->await.watches) {
		*result = MEMSC_CANCELED_EARLY;
		if (job->never_starts || memsc_job_stopped(job))
			return MEMSC_CANCELED;
		*result = begin(job, call);
		if (*result)
			return MEMSC_BOUNCED;
	}
	if (job->await.watches)
		return memsc_await_run(job, call, result);
	state = memsc_park_run(NULL, job, call, result);
	if (state != MEMSC_FREE)
		return state;
	*result = MEMSC_BOUNCE_WOULD_BLOCK;
	return MEMSC_BOUNCED;
}

static void run(struct turn *turn, struct memsc_job *job)
{
	const struct memsc_entry *call = &job->steps[0].call;
	bool writes = memsc_traits(call) & MEMSC_T_OUT;
	enum memsc_state state;
	long result;

	/* One that was pending before is the thread's own, and would be taken for the call's. */
	bool watches = writes && !memsc_call_has_signals();

	if (writes)
		mask_signals(turn);
	memsc_job_resume(job);
	state = go_on(job, call, &result);
	if (watches && memsc_call_has_signals() && memsc_call_pass_signals(NULL) &&
	    state == MEMSC_DONE)
		state = MEMSC_SIGNALLED;
	if (state == MEMSC_POSTED)
		return;
	memsc_job_end_step(job, state, result);
	memsc_job_end(&turn->cache, job);
}

/* Moves the jobs of one cache to the other, if that is empty. */
static void lend(struct memsc_ring *ring, struct memsc_job_cache *from, struct memsc_job_cache *to)
{
	spin_lock_irq(&ring->batch_lock);
	if (!to->count) {
		list_splice_init(&from->jobs, &to->jobs);
		swap(from->count, to->count);
	}
	spin_unlock_irq(&ring->batch_lock);
}

/*
 * Ends the jobs of a dead ring, which have all been stopped, so this does not sleep. One that a
 * thread is running is left to that thread, which comes here after its turn.
 */
void memsc_batch_drain(struct memsc_ring *ring)
{
	struct memsc_job_cache cache;
	struct memsc_job *job;

	memsc_job_cache_init(&cache);
	lend(ring, &ring->old_jobs, &cache);
	while ((job = dequeue(ring))) {
		enum memsc_state state;
		long result;

		/* The killer may not have come to this one yet. */
		spin_lock_irq(&ring->lock);
		WRITE_ONCE(job->stop, MEMSC_STOP_ABORT);
		spin_unlock_irq(&ring->lock);
		memsc_job_resume(job);
		state = go_on(job, &job->steps[0].call, &result);
		memsc_job_end_step(job, state, result);
		memsc_job_end(&cache, job);
	}
	memsc_job_forget_old(&cache);
}

/* New calls first, as they often let waiting ones go on. */
static bool next_job(struct turn *turn, struct memsc_job **job)
{
	struct memsc_ring *ring = turn->ring;

	if (memsc_unordered_waits(ring) && memsc_unordered_take(&turn->cache, ring, NULL, job))
		return true;
	*job = list_empty(&ring->runnable) ? NULL : dequeue(ring);
	return *job;
}

/* Does what can be done without waiting, but stops for a signal, and for a ring that never empties. */
void memsc_batch_run(struct memsc_ring *ring)
{
	unsigned int budget = 2 * READ_ONCE(ring->slots);
	struct turn turn = { .ring = ring };
	struct memsc_job *job;

	memsc_job_cache_init(&turn.cache);
	lend(ring, &ring->old_jobs, &turn.cache);
	if (memsc_unordered_waits(ring) || !list_empty(&ring->runnable))
		memsc_stats_batch(&ring->unordered);
	while (budget-- && !READ_ONCE(ring->dead) && next_job(&turn, &job)) {
		if (job)
			run(&turn, job);
		if (task_sigpending(current))
			break;
		if (need_resched())
			cond_resched();
	}
	lend(ring, &turn.cache, &ring->old_jobs);
	memsc_job_forget_old(&turn.cache);
	if (turn.masked)
		sigprocmask(SIG_SETMASK, &turn.old_mask, NULL);
	/* Either the killer has seen a job that was woken meanwhile, or this sees that the ring is dead. */
	if (READ_ONCE(ring->dead))
		memsc_batch_drain(ring);
}
