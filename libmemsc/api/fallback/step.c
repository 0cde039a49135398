// SPDX-License-Identifier: MIT
/* Running a job's steps, by the same rules as the module. */
#include <errno.h>

#include "calls.h"
#include "prog/prog.h"
#include "state.h"
#include "thread.h"

static unsigned int state_of(const struct memsc_fallback *pool, const struct memsc_job *job,
			     unsigned int slot)
{
	return slot == job->slot ? job->first_state : memsc_entry_state(&pool->entries[slot]);
}

static bool succeeded(const struct memsc_fallback *pool, const struct memsc_job *job,
		      unsigned int slot)
{
	unsigned int state = state_of(pool, job, slot);

	return (state == MEMSC_DONE || state == MEMSC_SIGNALLED) &&
	       !memsc_failed(pool->entries[slot].result);
}

/* Starts at the first step that the module did not run. */
void memsc_job_resume_bounced(struct memsc_job *job)
{
	const struct memsc_fallback *pool = job->pool;
	struct memsc_entry *first = &pool->entries[job->slot];

	job->first_state = memsc_entry_state(first);
	for (; state_of(pool, job, job->at) != MEMSC_BOUNCED; job->at = pool->entries[job->at].next)
		job->failed |= !succeeded(pool, job, job->at);
	if (job->never_starts && job->at != job->slot) {
		job->never_starts = false;
		job->stop = MEMSC_STOP_CANCEL;
	} else if (job->deadline != MEMSC_NEVER && job->deadline <= memsc_now()) {
		job->stop = MEMSC_STOP_DEADLINE;
	}
	__atomic_store_n(&first->state, MEMSC_ADOPTED, __ATOMIC_RELAXED);
}

static enum memsc_stop stop_of(const struct memsc_job *job)
{
	return __atomic_load_n(&job->stop, __ATOMIC_RELAXED);
}

/* Replaces references by results. False if one is to a step that failed. */
static bool resolve(const struct memsc_fallback *pool, const struct memsc_job *job,
		    const struct memsc_entry *entry, long args[6])
{
	for (int i = 0; i < 6; i++) {
		unsigned int slot = job->slot;

		args[i] = (long)entry->args[i];
		if (!(entry->flags & MEMSC_ENTRY_REF(i)))
			continue;
		for (long step = 0; step < args[i]; step++)
			slot = pool->entries[slot].next;
		if (!succeeded(pool, job, slot))
			return false;
		args[i] = pool->entries[slot].result;
	}
	return true;
}

/* A transfer that raises SIGPIPE or SIGXFSZ halfway gives its count, not the error. */
static bool may_have_raised(long nr, const long args[6], long result)
{
	if (result < 0)
		return result == -EPIPE || result == -EFBIG;
	if (nr == __NR_write || nr == __NR_sendto)
		return result < args[2];
	return (memsc_traits(nr) & MEMSC_T_OUT) || nr == __NR_splice || nr == __NR_tee ||
	       nr == __NR_vmsplice || nr == __NR_copy_file_range;
}

/* From here on a stop interrupts the helper, or with a @tid of 0 no longer does. */
static void expose(struct memsc_job *job, int tid)
{
	pthread_mutex_lock(&job->pool->lock);
	job->helper_tid = tid;
	pthread_mutex_unlock(&job->pool->lock);
	/* Signals are sent under the lock, so one trap takes them all, and none hits a later call. */
	if (!tid && stop_of(job))
		memsc_trap(__NR_getpid);
}

/* On a helper. False if a stop has ended the wait. Other signals, as for setuid(), do not. */
static bool wait_in_call(struct memsc_job *job, const struct memsc_entry *entry, const long args[6],
			 long *result)
{
	bool stoppable = !(entry->flags & MEMSC_ENTRY_CLEANUP), ended = false;

	if (stoppable)
		expose(job, (int)memsc_trap(__NR_gettid));
	while (!ended && !(stoppable && stop_of(job))) {
		*result = entry->nr == MEMSC_NR_RUN ?
				  memsc_prog_go_on((struct memsc_prog *)args[1], &job->stop) :
				  memsc_attempt_blocking(entry->nr, args, &job->progress);
		/* An interrupted close has closed its descriptor all the same. */
		ended = *result != -EINTR || entry->nr == __NR_close || entry->nr == MEMSC_NR_RUN;
	}
	if (stoppable)
		expose(job, 0);
	return ended;
}

static enum memsc_outcome attempt(struct memsc_job *job, enum memsc_runner runner, long nr,
				  const long args[6], long *result)
{
	bool bounced = job->pool->mode == MEMSC_FALLBACK_BOUNCES;

	/* A run may last for ever. */
	if (job->blocks || nr == MEMSC_NR_RUN)
		return MEMSC_BLOCKS;
	if (bounced && runner == MEMSC_OWNER && !memsc_never_waits(nr, job->ordered) &&
	    !job->progress.file && memsc_filter_refuses(nr, args)) {
		*result = memsc_make_call(nr, args);
		return MEMSC_ENDED;
	}
	job->progress.exact = bounced;
	job->fd = (int)args[0];
	return memsc_attempt(nr, args, job->ordered, &job->progress, result);
}

/* Ends a step short of its call's end. What it has moved is its result. */
static enum memsc_state give_up(struct memsc_job *job, const long args[6], long *result)
{
	if (!job->error)
		memsc_attempt_abandon(args, &job->progress);
	*result = job->progress.done ?: job->error ?: MEMSC_CANCELED_EARLY;
	return job->progress.done || job->error ? MEMSC_DONE : MEMSC_CANCELED;
}

/* Returns the state in which the current step ends, or MEMSC_POSTED and how it has to wait. */
static enum memsc_state run_step(struct memsc_job *job, enum memsc_runner runner,
				 enum memsc_outcome *outcome, long *result)
{
	const struct memsc_fallback *pool = job->pool;
	const struct memsc_entry *entry = &pool->entries[job->at];
	bool cleanup = entry->flags & MEMSC_ENTRY_CLEANUP;
	long args[6];

	*result = job->failed ? MEMSC_CANCELED_CHAIN : MEMSC_CANCELED_EARLY;
	if (job->never_starts || (!cleanup && job->failed) || !resolve(pool, job, entry, args))
		return MEMSC_CANCELED;
	if (job->error || (!cleanup && stop_of(job)))
		return give_up(job, args, result);

	*outcome = attempt(job, runner, entry->nr, args, result);
	if (*outcome == MEMSC_BLOCKS && runner == MEMSC_HELPER) {
		if (!wait_in_call(job, entry, args, result))
			return give_up(job, args, result);
	} else if (*outcome != MEMSC_ENDED) {
		return MEMSC_POSTED;
	}
	job->ran_on_owner |= runner == MEMSC_OWNER;
	job->ran++;
	if (runner != MEMSC_OWNER &&
	    (entry->nr == MEMSC_NR_RUN || may_have_raised(entry->nr, args, *result)) &&
	    memsc_pass_signals_on(pool->owner_tid))
		return MEMSC_SIGNALLED;
	return MEMSC_DONE;
}

static void end_step(struct memsc_job *job, enum memsc_state state, long result)
{
	struct memsc_entry *entry = &job->pool->entries[job->at];

	if (state == MEMSC_CANCELED && !job->failed && stop_of(job) == MEMSC_STOP_DEADLINE)
		result = MEMSC_CANCELED_DEADLINE;
	entry->result = result;
	if (job->at == job->slot)
		job->first_state = state;
	else
		__atomic_store_n(&entry->state, state, __ATOMIC_RELAXED);
	job->failed |= state == MEMSC_CANCELED || memsc_failed(result);
	job->blocks = false;
	job->error = 0;
	job->progress = (struct memsc_progress){ 0 };
}

/* Runs steps until there is none left, or until one has to wait. */
enum memsc_outcome memsc_job_run(struct memsc_job *job, enum memsc_runner runner)
{
	const struct memsc_entry *entries = job->pool->entries;

	for (;; job->at = entries[job->at].next) {
		enum memsc_outcome outcome;
		long result;
		enum memsc_state state = run_step(job, runner, &outcome, &result);

		if (state == MEMSC_POSTED)
			return outcome;
		end_step(job, state, result);
		if (!(entries[job->at].flags & MEMSC_ENTRY_LINK))
			return MEMSC_ENDED;
	}
}
