// SPDX-License-Identifier: GPL-2.0
#include "run.h"

#include "async.h"
#include "complete.h"
#include "direct.h"
#include "pool/dispatch.h"
#include "programs.h"
#include "unordered.h"

/* Replaces references by results. False if one is to a step that failed. */
static bool resolve(struct memsc_job *job, struct memsc_entry *call)
{
	for (int arg = 0; (call->flags & MEMSC_ENTRY_REFS) >> arg; arg++) {
		const struct memsc_entry *earlier;

		if (!(call->flags & MEMSC_ENTRY_REF(arg)))
			continue;
		earlier = &job->steps[array_index_nospec(call->args[arg], job->at)].call;
		if (!memsc_step_succeeded(earlier))
			return false;
		call->args[arg] = earlier->result;
	}
	return true;
}

static enum memsc_bounce run_again(struct memsc_worker *worker, struct memsc_kring *ring,
				   const struct memsc_entry *call, long *result)
{
	unsigned int traits = memsc_traits(call);

	return memsc_call_admit(worker, ring, call, traits, true) ?:
		       memsc_call_make(&worker->caller, call, traits, result);
}

/* Makes a call again, for as long as its result asks for that and the job has not been stopped. */
static noinline enum memsc_state restart(struct memsc_worker *worker, struct memsc_job *job,
					 const struct memsc_entry *call, long *result)
{
	while (memsc_call_restarts(*result)) {
		enum memsc_bounce reason = 0;

		memsc_worker_do_pending_work(worker);
		if (memsc_job_stopped(job))
			break;
		if (*result == -ERESTART_RESTARTBLOCK)
			*result = memsc_call_continue(worker, call);
		else
			reason = run_again(worker, job->waiter.ring, call, result);
		if (reason) {
			*result = reason;
			return MEMSC_BOUNCED;
		}
	}
	return memsc_job_stopped(job) ? memsc_call_interrupted(call, result) : MEMSC_DONE;
}

static enum memsc_state run_async(struct memsc_worker *worker, struct memsc_job *job,
				  const struct memsc_entry *call, bool checked, long *result)
{
	enum memsc_state state = memsc_async_run(job, call, checked, result);

	if (state != MEMSC_FREE)
		return state;
	*result = -ERESTARTNOINTR;
	return restart(worker, job, call, result);
}

/* Goes on with a step that has waited, or runs a program. Those make their own checks. */
static enum memsc_state resume_step(struct memsc_worker *worker, struct memsc_job *job,
				    const struct memsc_entry *call, long *result)
{
	if (unlikely(memsc_worker_has_pending_work()))
		memsc_worker_do_pending_work(worker);
	memsc_call_begin_group(worker);
	memsc_keys_load(worker, job->waiter.ring, call);
	if (unlikely(call->nr == MEMSC_NR_RUN))
		return memsc_program_step(worker, job, call, result);
	/* Even an attempt that does not block may wait for a page fault, or for a pipe's lock. */
	memsc_worker_may_block(worker);
	return run_async(worker, job, call, false, result);
}

/* Returns the state in which the step ends without being started, or MEMSC_FREE. */
static enum memsc_state skip_step(struct memsc_job *job, struct memsc_entry *call, long *result)
{
	/* The call after this one must not overtake one before it that has bounced. */
	if (memsc_job_stopped(job) && job->bounce != MEMSC_BOUNCE_AFTER) {
		*result = job->failed ? MEMSC_CANCELED_CHAIN : MEMSC_CANCELED_EARLY;
		return MEMSC_CANCELED;
	}
	if (unlikely(job->bounce)) {
		*result = job->bounce;
		return MEMSC_BOUNCED;
	}
	if (unlikely(job->failed && !job->cleaning) || !resolve(job, call)) {
		*result = MEMSC_CANCELED_CHAIN;
		return MEMSC_CANCELED;
	}
	return MEMSC_FREE;
}

/* For a call that has just been checked. */
static __always_inline bool can_wait_without_thread(const struct memsc_worker *worker,
						    const struct memsc_entry *call,
						    unsigned int traits)
{
	if (unlikely(traits & MEMSC_T_WAITS) &&
	    (memsc_is_untimed_poll(call) || memsc_is_child_wait(call)))
		return true;
	return (call->flags & MEMSC_ENTRY_SHOT) ||
	       ((traits & MEMSC_T_FD0) && worker->caller.first_file == MEMSC_FILE_POLLED);
}

/*
 * Checks a call and tries it. The job waits only if the call would block on a file or for a child.
 * Returns the state in which the step ends, or MEMSC_POSTED if the job is no longer the caller's.
 */
static __always_inline enum memsc_state try_call(struct memsc_worker *worker,
						 struct memsc_kring *ring, struct memsc_job *job,
						 const struct memsc_entry *call, long *result)
{
	/* Not before the caller's pending work: the operator may change the table while that sleeps. */
	unsigned int traits = memsc_traits(call);
	enum memsc_bounce reason = memsc_call_admit(worker, ring, call, traits, false);
	bool lacks_spare;

	/* A call that waits without a thread needs no spare. Reading a path may wait for a page fault. */
	lacks_spare = reason == MEMSC_BOUNCE_NO_WORKER;
	if (unlikely(lacks_spare) && !(traits & MEMSC_T_PATH))
		reason = memsc_call_check(worker, ring, call, traits);
	if (!reason && can_wait_without_thread(worker, call, traits)) {
		reason = memsc_async_begin(job, call, traits);
		if (!reason)
			return run_async(worker, job, call, true, result);
		/* Some files answer a poll according to who asks, which a shared ring cannot tell. */
		if (memsc_is_untimed_poll(call) ? !(ring->flags & MEMSC_RING_SHARED) :
						  !(call->flags & MEMSC_ENTRY_SHOT))
			reason = 0;
	}
	if (!reason)
		reason = lacks_spare ? MEMSC_BOUNCE_NO_WORKER :
				       memsc_call_make(&worker->caller, call, traits, result);
	if (unlikely(reason)) {
		*result = reason;
		return MEMSC_BOUNCED;
	}
	return unlikely(*result < 0) ? restart(worker, job, call, result) : MEMSC_DONE;
}

/* Returns as try_call() does. */
static enum memsc_state start_step(struct memsc_worker *worker, struct memsc_job *job,
				   struct memsc_entry *call, long *result)
{
	bool cleaning = call->flags & MEMSC_ENTRY_CLEANUP;
	enum memsc_state state;

	if (job->cleaning != cleaning) {
		/* Pairs with memsc_job_stop(), whose interrupt must not hit a clean-up step. */
		smp_store_mb(job->cleaning, cleaning);
		if (READ_ONCE(job->stop))
			memsc_job_await_stop(job);
	}
	/* A stop sets its flag before it interrupts, so clearing the interrupt loses nothing. */
	if (unlikely(memsc_worker_has_pending_work()))
		memsc_worker_do_pending_work(worker);
	state = skip_step(job, call, result);
	if (unlikely(state != MEMSC_FREE))
		return state;
	if (unlikely(call->nr == MEMSC_NR_RUN))
		return resume_step(worker, job, call, result);
	if (call->flags & MEMSC_ENTRY_KEYS_MASK)
		memsc_call_begin_group(worker);
	return try_call(worker, job->waiter.ring, job, call, result);
}

/* False for MEMSC_POSTED: the job has gone to sleep, and is no longer the caller's. */
static __always_inline bool end_step(struct memsc_kring *ring, struct memsc_job *job,
				     struct memsc_entry *call, enum memsc_state state, long result)
{
	if (unlikely(state == MEMSC_POSTED))
		return false;
	if (memsc_call_exit(ring) == MEMSC_SIGNALLED && state == MEMSC_DONE)
		state = MEMSC_SIGNALLED;
	memsc_job_end_step(job, call, state, result);
	return true;
}

/* Runs the steps that have not ended. Returns as end_step() does. */
static noinline bool run_steps(struct memsc_worker *worker, struct memsc_kring *ring,
			       struct memsc_job *job)
{
	while (job->at < job->count) {
		struct memsc_entry *call = &job->steps[job->at].call;
		enum memsc_state state;
		long result;

		memsc_work_begin(ring, call, &job->began, job->files.watches || job->program);
		if (job->files.watches || unlikely(job->program))
			state = resume_step(worker, job, call, &result);
		else
			state = start_step(worker, job, call, &result);
		if (!end_step(ring, job, call, state, result))
			return false;
	}
	return true;
}

/* True if the job has ended. A new call without flags needs none of the rules for steps. */
static __always_inline bool run_job(struct memsc_worker *worker, struct memsc_kring *ring,
				    struct memsc_job *job)
{
	struct memsc_entry *call = &job->steps[0].call;
	bool plain = !job->started && !call->flags && call->nr < MEMSC_NR_CALLS;

	memsc_job_enter(job);
	if (likely(plain && !memsc_worker_has_pending_work() && !memsc_job_stopped(job))) {
		enum memsc_state state;
		long result;

		memsc_work_begin(ring, call, &job->began, false);
		state = try_call(worker, ring, job, call, &result);
		if (!end_step(ring, job, call, state, result))
			return false;
	} else if (!run_steps(worker, ring, job)) {
		return false;
	}
	memsc_job_leave(job);
	return true;
}

/* Makes the current direct call a job that this worker runs. */
static struct memsc_job *go_on_as_job(struct memsc_worker *worker)
{
	struct memsc_job *job = memsc_direct_make_job(&worker->direct);

	memsc_job_enter(job);
	return job;
}

/*
 * For such a job, once its step has given @state. If that is MEMSC_POSTED, another worker may have
 * freed the job by now. Returns MEMSC_POSTED: the call is no longer direct.
 */
static enum memsc_state end_as_job(struct memsc_worker *worker, struct memsc_job *job,
				   enum memsc_state state, long result)
{
	if (end_step(worker->direct.ring, job, &job->steps[0].call, state, result)) {
		memsc_job_leave(job);
		list_add_tail(&job->waiter.node, &worker->ended);
	}
	return MEMSC_POSTED;
}

/* For a direct call that cannot be tried without a job. */
static noinline enum memsc_state start_as_job(struct memsc_worker *worker)
{
	struct memsc_job *job = go_on_as_job(worker);
	long result;
	enum memsc_state state = start_step(worker, job, &job->steps[0].call, &result);

	return end_as_job(worker, job, state, result);
}

/* For a direct call that a signal or an interrupt has cut short. */
static noinline enum memsc_state restart_as_job(struct memsc_worker *worker, long result)
{
	struct memsc_job *job = go_on_as_job(worker);
	enum memsc_state state = restart(worker, job, &job->steps[0].call, &result);

	return end_as_job(worker, job, state, result);
}

/* Tries a direct call on a polled file without blocking. MEMSC_FREE if it is to be made as it is. */
static noinline enum memsc_state try_direct_io(struct memsc_worker *worker,
					       const struct memsc_entry *call, unsigned int traits,
					       long *result)
{
	enum memsc_blocking_test test;
	struct memsc_io io = {};
	enum memsc_state state;
	struct memsc_job *job;
	__poll_t events;
	struct file *file = memsc_blocking_file(call, traits, &events);

	if (!file)
		return MEMSC_FREE;
	test = memsc_blocking_test(file, call, traits);
	if (test == MEMSC_TEST_NONE || ((test == MEMSC_TEST_READY || test == MEMSC_TEST_TRY) &&
					memsc_io_try(&io, file, call, false, result))) {
		fput(file);
		return test == MEMSC_TEST_NONE ? MEMSC_FREE : MEMSC_DONE;
	}
	job = go_on_as_job(worker);
	memsc_poll_set_open_for_io(&job->files, &job->waiter, file, events);
	job->io = io;
	state = run_async(worker, job, &job->steps[0].call, false, result);
	return end_as_job(worker, job, state, *result);
}

/* Checks and makes a direct call. Returns the state in which it ends, or MEMSC_POSTED if it is now a job. */
static __always_inline enum memsc_state try_direct(struct memsc_worker *worker,
						   struct memsc_kring *ring,
						   const struct memsc_entry *call, long *result)
{
	unsigned int traits = memsc_traits(call);
	enum memsc_state state = MEMSC_FREE;
	enum memsc_bounce reason;

	memsc_work_begin(ring, call, &worker->direct.began, false);
	reason = memsc_call_admit(worker, ring, call, traits, false);
	if (unlikely(reason == MEMSC_BOUNCE_NO_WORKER))
		return start_as_job(worker);
	if (!reason && can_wait_without_thread(worker, call, traits)) {
		if (memsc_is_untimed_poll(call) || memsc_is_child_wait(call))
			return start_as_job(worker);
		state = try_direct_io(worker, call, traits, result);
		if (state == MEMSC_POSTED)
			return state;
	}
	if (!reason && state == MEMSC_FREE) {
		reason = memsc_call_make(&worker->caller, call, traits, result);
		if (!reason && memsc_call_cut_short(*result))
			return restart_as_job(worker, *result);
	}
	state = memsc_call_exit(ring);
	if (unlikely(reason)) {
		memsc_stats_bounce(ring, call->nr, reason);
		*result = reason;
		return MEMSC_BOUNCED;
	}
	memsc_work_finish(ring, call, *result, &worker->direct.began);
	return state;
}

static void complete_ended(struct memsc_worker *worker)
{
	LIST_HEAD(ended);

	memsc_work_leave();
	if (list_empty(&worker->ended))
		return;
	list_splice_init(&worker->ended, &ended);
	memsc_pool_unuse_many(worker->pool, memsc_complete_jobs(&ended));
}

/* Makes and completes the worker's direct calls, which are @ring's. */
static void run_direct(struct memsc_worker *worker, struct memsc_kring *ring)
{
	struct memsc_direct *direct = &worker->direct;

	memsc_call_begin_group(worker);
	for (unsigned int at = 0; at < direct->count; at++) {
		struct memsc_direct_call *call = &direct->calls[at];
		enum memsc_state state = MEMSC_CANCELED;
		long result = MEMSC_CANCELED_EARLY;

		/* Pending work may give the core away, and results must not wait for that. */
		if (!memsc_direct_advance(direct, at)) {
			memsc_direct_hand_over(direct);
			break;
		}
		if (likely(!READ_ONCE(call->entry->cancel)))
			state = try_direct(worker, ring, &call->call, &result);
		call->call.state = state;
		call->call.result = result;
	}
	complete_ended(worker);
	memsc_complete_direct(worker);
}

/* Puts another of the pool's cores to work. The runner that this wakes does the same. */
static void share_backlog(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;

	if (!list_empty(&pool->idle_runners)) {
		memsc_pool_wake_for_jobs(pool);
	} else if (memsc_worker_is_poller(worker) &&
		   !cpumask_equal(pool->runner_cpus, pool->cpus)) {
		memsc_worker_add_runner(pool);
		memsc_pool_wake_for_jobs(pool);
	}
}

/*
 * Adds the @count jobs on the list @jobs to the ready ones, and takes the worker's share, up to @most.
 * Shares shrink with the backlog, so that the cores finish together and the owner gets results as they do.
 */
static void exchange_jobs(struct memsc_worker *worker, struct list_head *jobs, unsigned int count,
			  unsigned int most)
{
	struct memsc_pool *pool = worker->pool;

	memsc_queue_exchange(&pool->ready, jobs, count, max(pool->nr_cores, 2U), most);
	list_splice_init(jobs, &worker->jobs);
	if (memsc_queue_empty(&pool->ready))
		return;
	/* While jobs are ready the pool must have a poller, for any other worker may block or leave. */
	if (count && !memsc_worker_is_poller(worker))
		memsc_pool_wake(pool);
	if (pool->nr_cores > 1)
		share_backlog(worker);
}

/* Runs and completes a few calls, new ones from @ring among them unless that is NULL. False if none. */
bool memsc_jobs_run(struct memsc_worker *worker, struct memsc_kring *ring)
{
	struct memsc_pool *pool = worker->pool;
	unsigned int count = 0;
	LIST_HEAD(jobs);
	bool direct;

	/* A runner leaves a long backlog on its stream, where it holds up no other ring. */
	if (ring && memsc_unordered_waits(ring) &&
	    (!memsc_worker_is_runner(worker) ||
	     READ_ONCE(pool->ready.count) < 2 * MEMSC_SHARE * pool->nr_cores))
		count = memsc_unordered_take(ring, worker, &jobs);
	direct = worker->direct.count;
	if (direct) {
		if (count)
			exchange_jobs(worker, &jobs, count, 0);
		run_direct(worker, ring);
		if (memsc_queue_empty(&pool->ready) || memsc_worker_has_pending_work())
			return true;
		count = 0;
	}
	exchange_jobs(worker, &jobs, count, MEMSC_SHARE);
	ring = NULL;
	while (!list_empty(&worker->jobs)) {
		struct memsc_job *job =
			list_first_entry(&worker->jobs, struct memsc_job, waiter.node);

		/* Pending work may give the core away, and results must not wait for that. */
		if (ring && unlikely(memsc_worker_has_pending_work())) {
			memsc_queue_put_back(&pool->ready, &worker->jobs);
			memsc_pool_wake_for_jobs(pool);
			break;
		}
		__list_del(&worker->jobs, job->waiter.node.next);
		if (job->waiter.ring != ring) {
			ring = job->waiter.ring;
			memsc_call_begin_group(worker);
			if (memsc_worker_is_runner(worker))
				memsc_worker_follow(worker, ring);
		}
		if (run_job(worker, ring, job))
			list_add_tail(&job->waiter.node, &worker->ended);
	}
	complete_ended(worker);
	return direct || ring;
}
