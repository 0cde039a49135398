// SPDX-License-Identifier: MIT
/* Which thread runs a job, and where a job goes that has to wait. */
#include <errno.h>

#include "state.h"
#include "thread.h"

/* Between two tries at starting a helper, or at interrupting one. */
#define RETRY_NS 10000000L

static bool has_more_steps(const struct memsc_job *job)
{
	return job->pool->entries[job->at].flags & MEMSC_ENTRY_LINK;
}

static bool must_not_wait(const struct memsc_job *job)
{
	return job->stop && !(job->pool->entries[job->at].flags & MEMSC_ENTRY_CLEANUP);
}

static bool monitor_may_run(const struct memsc_job *job)
{
	const struct memsc_fallback *pool = job->pool;

	return pool->mode == MEMSC_FALLBACK_THREAD || job->monitors != pool->monitors ||
	       (job->progress.portable && !has_more_steps(job));
}

static void *helper_main(void *argument)
{
	struct memsc_job *job = argument;
	struct memsc_fallback *pool = job->pool;

	memsc_thread_begin("memsc-helper");
	pthread_mutex_lock(&pool->lock);
	memsc_job_serve(job, MEMSC_HELPER);
	/* The ordered calls behind the job are newer than this thread. */
	if (memsc_stream_waits(pool, MEMSC_ORDERED) || !memsc_list_empty(&pool->ready)) {
		memsc_fallback_call_owner(pool);
		memsc_fallback_monitor_wake(pool);
	}
	pool->nr_helpers--;
	pthread_cond_broadcast(&pool->thread_gone);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static bool start_helper(struct memsc_job *job)
{
	pthread_t thread;
	bool started = memsc_thread_start(&thread, helper_main, job);

	job->pool->nr_helpers += started;
	return started;
}

/* False if there is no helper, nor any to wait for. */
static bool hand_over(struct memsc_job *job)
{
	struct memsc_fallback *pool = job->pool;

	job->blocks = true;
	if (start_helper(job))
		return true;
	if (!pool->nr_helpers)
		return false;
	memsc_job_move(job, &pool->starved);
	memsc_alarm_by(pool, memsc_now() + RETRY_NS);
	return true;
}

/* For a job that the owner leaves behind: it must go on even if the owner never comes back. */
static void provide_for(struct memsc_job *job)
{
	struct memsc_fallback *pool = job->pool;
	unsigned int nr = pool->entries[job->at].nr;
	bool waits = !memsc_list_empty(&job->link);

	pool->wants_monitor |= waits || has_more_steps(job) || job->timer;
	if (!pool->has_monitor)
		return;
	if (has_more_steps(job))
		pool->wants_new_monitor |= !monitor_may_run(job);
	/* A listener's queue keeps a connection just as well, until the owner takes it. */
	else if (waits && nr != __NR_accept && nr != __NR_accept4)
		pool->wants_new_monitor |=
			!monitor_may_run(job) || memsc_thread_keys() != pool->monitor_keys;
}

/* Runs a job that is on no list, until it has ended or has to wait. */
void memsc_job_serve(struct memsc_job *job, enum memsc_runner runner)
{
	struct memsc_fallback *pool = job->pool;

	for (;;) {
		enum memsc_outcome outcome;

		pthread_mutex_unlock(&pool->lock);
		outcome = memsc_job_run(job, runner);
		pthread_mutex_lock(&pool->lock);
		if (outcome == MEMSC_ENDED) {
			memsc_job_finish(job);
			return;
		}
		if (must_not_wait(job))
			continue;
		memsc_parking_open(pool);
		if ((outcome == MEMSC_PARKS && memsc_job_park(job)) || hand_over(job))
			break;
		job->error = -ENOMEM;
	}
	if (!job->stop)
		memsc_timer_add(pool, job);
	if (runner == MEMSC_OWNER)
		provide_for(job);
}

/* The signal may come just before the call starts, so it is repeated until the call has ended. */
static void interrupt(struct memsc_job *job)
{
	memsc_timer_remove(job->pool, job);
	if (!job->helper_tid)
		return;
	memsc_thread_interrupt(job->helper_tid);
	job->deadline = memsc_now() + RETRY_NS;
	memsc_timer_add(job->pool, job);
}

/* This may make the job ready. */
void memsc_job_stop(struct memsc_job *job, enum memsc_stop stop)
{
	if (!job->stop)
		__atomic_store_n(&job->stop, stop, __ATOMIC_RELAXED);
	interrupt(job);
	if (!memsc_list_empty(&job->link) && must_not_wait(job))
		memsc_job_move(job, &job->pool->ready);
}

/* False if there was nothing that @runner could go on with. */
bool memsc_fallback_serve_next(struct memsc_fallback *pool, enum memsc_runner runner)
{
	struct memsc_job *job = runner == MEMSC_OWNER ? memsc_job_first(&pool->for_owner) : NULL;

	job = job ?: memsc_job_first(&pool->ready) ?: memsc_stream_take(pool, runner);
	if (!job)
		return false;
	memsc_list_remove(&job->link);
	if (runner == MEMSC_OWNER || monitor_may_run(job)) {
		memsc_job_serve(job, runner);
	} else {
		memsc_job_move(job, &pool->for_owner);
		memsc_fallback_call_owner(pool);
	}
	return true;
}

static void feed_starved(struct memsc_fallback *pool, enum memsc_runner runner)
{
	struct memsc_job *job;

	while ((job = memsc_job_first(&pool->starved))) {
		if ((runner != MEMSC_OWNER && !monitor_may_run(job)) || !start_helper(job)) {
			memsc_alarm_by(pool, memsc_now() + RETRY_NS);
			return;
		}
		memsc_list_remove(&job->link);
	}
}

/* Makes the jobs ready whose files are, or whose deadlines have passed. */
void memsc_fallback_look(struct memsc_fallback *pool, enum memsc_runner runner)
{
	struct memsc_job *job;
	__u64 now;

	memsc_parked_wake(pool);
	/* Read once: a stop may set a new deadline, and a helper needs the lock to act on it. */
	now = pool->nr_timers ? memsc_now() : 0;
	while ((job = memsc_timer_first(pool)) && job->deadline <= now)
		memsc_job_stop(job, MEMSC_STOP_DEADLINE);
	if (job)
		memsc_alarm_by(pool, job->deadline);
	feed_starved(pool, runner);
}
