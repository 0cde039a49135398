// SPDX-License-Identifier: MIT
/* Running a job's steps, by the same rules as the module. */
#include <errno.h>
#include <sys/socket.h>

#include "calls.h"
#include "prog/prog.h"
#include "state.h"
#include "thread.h"

static const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };

static unsigned int state_of(const struct memsc_pool *pool, const struct memsc_job *job,
			     unsigned int slot)
{
	return slot == job->slot ? job->first_state : memsc_entry_state(&pool->entries[slot]);
}

static bool succeeded(const struct memsc_pool *pool, const struct memsc_job *job, unsigned int slot)
{
	unsigned int state = state_of(pool, job, slot);

	return (state == MEMSC_DONE || state == MEMSC_SIGNALLED) &&
	       !memsc_failed(pool->entries[slot].result);
}

/* Starts at the first step that the module did not run. */
void memsc_job_resume_bounced(struct memsc_pool *pool, struct memsc_job *job)
{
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

bool memsc_job_must_clean_up(const struct memsc_pool *pool, const struct memsc_job *job)
{
	const struct memsc_entry *entry = &pool->entries[job->at];

	while ((entry->flags & (MEMSC_ENTRY_LINK | MEMSC_ENTRY_CLEANUP)) == MEMSC_ENTRY_LINK)
		entry = &pool->entries[entry->next];
	return entry->flags & MEMSC_ENTRY_CLEANUP;
}

static enum memsc_stop stop_of(const struct memsc_job *job)
{
	return __atomic_load_n(&job->stop, __ATOMIC_RELAXED);
}

/* Replaces references by results. False if one is to a step that failed. */
static bool resolve(const struct memsc_pool *pool, const struct memsc_job *job,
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

static enum memsc_state call_in_worker(struct memsc_worker *worker, long nr, const long args[6],
				       long *result)
{
	__atomic_store_n(&worker->calls, worker->calls + 1, __ATOMIC_RELAXED);
	*result = memsc_trap6(nr, args[0], args[1], args[2], args[3], args[4], args[5]);
	__atomic_store_n(&worker->calls, worker->calls + 1, __ATOMIC_RELAXED);
	if (may_have_raised(nr, args, *result) && memsc_pass_signals_on(worker->pool->owner_tid))
		return MEMSC_SIGNALLED;
	return MEMSC_DONE;
}

/* A run may last for ever, so it gets a helper to itself. */
static enum memsc_state run_program(struct memsc_pool *pool, struct memsc_job *job,
				    struct memsc_prog *prog, long *result)
{
	pthread_mutex_lock(&pool->lock);
	memsc_worker_stalls(job->worker, false);
	pthread_mutex_unlock(&pool->lock);
	*result = memsc_prog_go_on(prog, &job->stop);
	job->ran++;
	return memsc_pass_signals_on(pool->owner_tid) ? MEMSC_SIGNALLED : MEMSC_DONE;
}

/* False if the step should be parked. */
static bool prepare_worker(struct memsc_pool *pool, struct memsc_job *job, long nr,
			   const long args[6], struct memsc_need *need)
{
	enum memsc_outlook outlook = job->may_park ? memsc_probe(nr, args, need) : MEMSC_RUNS;

	if (outlook == MEMSC_BLOCKS) {
		pthread_mutex_lock(&pool->lock);
		memsc_worker_stalls(job->worker, false);
		pthread_mutex_unlock(&pool->lock);
	}
	return outlook != MEMSC_PARKS;
}

static bool suits_owner(const struct memsc_pool *pool, const struct memsc_job *job, long nr,
			const long args[6])
{
	return memsc_safe_for_owner(nr, args, job->ordered, job->alone) ||
	       (pool->mode == MEMSC_POOL_ADOPTS && memsc_filter_refuses(nr, args));
}

/* Returns the state in which the current step ends, or MEMSC_POSTED if it has to wait. */
static enum memsc_state run_step(struct memsc_pool *pool, struct memsc_job *job,
				 struct memsc_worker *worker, struct memsc_need *need, long *result)
{
	const struct memsc_entry *entry = &pool->entries[job->at];
	bool cleanup = entry->flags & MEMSC_ENTRY_CLEANUP;
	enum memsc_state state;
	long args[6];

	if (worker && worker->shielded != cleanup)
		memsc_worker_shield(worker, cleanup);
	*result = job->failed ? MEMSC_CANCELED_CHAIN : MEMSC_CANCELED_EARLY;
	if (job->never_starts || (!cleanup && (job->failed || stop_of(job))) ||
	    !resolve(pool, job, entry, args))
		return MEMSC_CANCELED;

	if (job->watch) {
		args[0] = memsc_watch_fd(job->watch);
		job->error = args[0] < 0 ? (int)args[0] : 0;
	}
	if (job->error) {
		*result = job->error;
		return MEMSC_DONE;
	}
	if (entry->nr == MEMSC_NR_RUN)
		return worker ? run_program(pool, job, (struct memsc_prog *)args[1], result) :
				MEMSC_POSTED;
	if (worker ? !prepare_worker(pool, job, entry->nr, args, need) :
		     !suits_owner(pool, job, entry->nr, args))
		return MEMSC_POSTED;

	if (!worker) {
		job->ran++;
		job->ran_on_owner = true;
		*result = memsc_trap6(entry->nr, args[0], args[1], args[2], args[3], args[4],
				      args[5]);
		return MEMSC_DONE;
	}
	state = call_in_worker(worker, entry->nr, args, result);
	/* An interrupted close has closed its descriptor all the same. */
	if (*result == -EINTR && !cleanup && stop_of(job) && entry->nr != __NR_close) {
		/* An interrupted connect would go on in the background. */
		if (entry->nr == __NR_connect)
			memsc_trap(__NR_connect, args[0], &nowhere, sizeof(nowhere));
		*result = MEMSC_CANCELED_INTERRUPTED;
		return MEMSC_CANCELED;
	}
	job->ran++;
	return state;
}

static void end_step(struct memsc_pool *pool, struct memsc_job *job, enum memsc_state state,
		     long result)
{
	struct memsc_entry *entry = &pool->entries[job->at];

	if (state == MEMSC_CANCELED && !job->failed && stop_of(job) == MEMSC_STOP_DEADLINE)
		result = MEMSC_CANCELED_DEADLINE;
	entry->result = result;
	if (job->at == job->slot)
		job->first_state = state;
	else
		__atomic_store_n(&entry->state, state, __ATOMIC_RELAXED);
	job->failed |= state == MEMSC_CANCELED || memsc_failed(result);
	job->may_park = !job->ordered;
	job->error = 0;
	if (job->watch) {
		pthread_mutex_lock(&pool->lock);
		memsc_pool_unpark(pool, job);
		memsc_pool_staff(pool, false);
		pthread_mutex_unlock(&pool->lock);
	}
}

/*
 * Runs steps on @worker, or on the owner if that is NULL. True if the job has ended. Otherwise its
 * next step is to be parked for @need, or handed to a worker.
 */
bool memsc_job_run(struct memsc_pool *pool, struct memsc_job *job, struct memsc_worker *worker,
		   struct memsc_need *need)
{
	for (;; job->at = pool->entries[job->at].next) {
		long result;
		enum memsc_state state = run_step(pool, job, worker, need, &result);

		if (state == MEMSC_POSTED)
			return false;
		end_step(pool, job, state, result);
		if (!(pool->entries[job->at].flags & MEMSC_ENTRY_LINK))
			return true;
	}
}
