// SPDX-License-Identifier: MIT
#include "job.h"

#include <errno.h>

#include "clock.h"
#include "prog/prog.h"
#include "shot.h"
#include "thread.h"

static unsigned int state_of(const struct fallback_job *job, unsigned int slot)
{
	return slot == job->slot ? job->first_state : memsc_entry_state(&job->ring->entries[slot]);
}

static bool succeeded(const struct fallback_job *job, unsigned int slot)
{
	unsigned int state = state_of(job, slot);

	return (state == MEMSC_DONE || state == MEMSC_SIGNALLED) &&
	       !memsc_failed(job->ring->entries[slot].result);
}

void memsc_job_resume_bounced(struct fallback_job *job)
{
	const struct memsc_entry *entries = job->ring->entries;

	job->first_state = memsc_entry_state(&entries[job->slot]);
	for (; state_of(job, job->at) != MEMSC_BOUNCED; job->at = entries[job->at].next)
		job->failed |= !succeeded(job, job->at);
	job->started = job->at != job->slot;
	if (job->started && entries[job->slot].cancel)
		job->stop = STOP_CANCEL;
	else if (job->deadline != MEMSC_NEVER && job->deadline <= memsc_now())
		job->stop = STOP_DEADLINE;
}

static enum job_stop stop_of(const struct fallback_job *job)
{
	return __atomic_load_n(&job->stop, __ATOMIC_RELAXED);
}

/*
 * Makes @entry the job's call, with results in place of references. False if one is to a step that
 * failed. A descriptor that the previous step has used or opened needs no second look at its kind.
 */
static bool load_call(struct fallback_job *job, const struct memsc_entry *entry)
{
	const struct memsc_entry *entries = job->ring->entries;
	struct call_attempt *call = &job->call;
	bool knows_file = call->nr != __NR_close && !job->failed;
	unsigned char file = call->opened_regular ? MEMSC_FILE_REGULAR : call->file;
	long fd = call->opened_regular ? call->result : call->args[0];

	*call = (struct call_attempt){ .nr = entry->nr,
				       .exact = job->ring->bounces,
				       .shot = entry->flags & MEMSC_ENTRY_SHOT };
	__builtin_memcpy(call->args, entry->args, sizeof(call->args));
	for (unsigned int refs = entry->flags & MEMSC_ENTRY_REFS; refs; refs &= refs - 1) {
		long *argument = &call->args[__builtin_ctz(refs)];
		unsigned int slot = job->slot;

		for (long step = 0; step < *argument; step++)
			slot = entries[slot].next;
		if (!succeeded(job, slot))
			return false;
		*argument = entries[slot].result;
	}
	if (knows_file && call->args[0] == fd && (memsc_traits(call->nr) & MEMSC_T_FD0))
		call->file = file;
	return true;
}

/* A transfer that raises SIGPIPE or SIGXFSZ halfway gives its count, not the error. */
static bool may_have_raised(const struct call_attempt *call)
{
	long nr = call->nr;

	if (nr == MEMSC_NR_RUN)
		return true;
	if (call->result < 0)
		return call->result == -EPIPE || call->result == -EFBIG;
	if (nr == __NR_write || nr == __NR_sendto)
		return call->result < call->args[2];
	return (memsc_traits(nr) & MEMSC_T_OUT) || nr == __NR_splice || nr == __NR_tee ||
	       nr == __NR_vmsplice || nr == __NR_copy_file_range;
}

/* Gives the owner a signal that the calling thread's call has raised. True if there was one. */
static bool pass_signal_on(struct job_ring *ring)
{
	int signal = memsc_take_raised_signal();

	if (!signal)
		return false;
	pthread_mutex_lock(&ring->lock);
	if (ring->owner_tid)
		memsc_thread_signal(ring->owner_tid, signal);
	else
		ring->signals |= 1UL << signal;
	pthread_mutex_unlock(&ring->lock);
	return true;
}

/* From here on a stop interrupts the helper, or with a @tid of 0 no longer does. */
static void set_helper(struct fallback_job *job, int tid)
{
	pthread_mutex_lock(&job->ring->lock);
	job->helper_tid = tid;
	pthread_mutex_unlock(&job->ring->lock);
	/* Signals are sent under the lock, so one trap takes them all, and none hits a later call. */
	if (!tid && stop_of(job))
		memsc_trap(__NR_getpid);
}

/* On a helper. False if a stop has ended the wait. Other signals, as for setuid(), do not. */
static bool wait_in_call(struct fallback_job *job)
{
	bool stoppable = job_is_stoppable(job), ended = false;
	struct call_attempt *call = &job->call;

	if (stoppable)
		set_helper(job, (int)memsc_trap(__NR_gettid));
	while (!ended && !(stoppable && stop_of(job))) {
		call->result =
			call->nr == MEMSC_NR_RUN ?
				memsc_prog_go_on((struct memsc_prog *)call->args[1], &job->stop) :
				memsc_attempt_blocking(call);
		ended = memsc_attempt_is_over(call) || call->nr == MEMSC_NR_RUN;
	}
	if (stoppable)
		set_helper(job, 0);
	return ended;
}

static enum attempt_outcome attempt(struct fallback_job *job, enum job_runner runner)
{
	struct call_attempt *call = &job->call;

	if (call->parks) {
		call->parks = false;
		return ATTEMPT_PARKS;
	}
	if (call->shot)
		return memsc_attempt_shot(call, &job->ring->entries[job->slot], job->ring->buffers);
	/* A program's run may last for ever. */
	if (call->blocks || call->nr == MEMSC_NR_RUN)
		return ATTEMPT_BLOCKS;
	if (call->exact && runner == RUN_BY_OWNER && !call->begun &&
	    !memsc_never_waits(call->nr, job->ordered) &&
	    memsc_filter_refuses(call->nr, call->args))
		return attempt_end(call, memsc_make_call(call->nr, call->args));
	return memsc_attempt(call, job->ordered);
}

static enum attempt_outcome end_step(struct fallback_job *job, enum memsc_state state, long result)
{
	struct memsc_entry *entry = &job->ring->entries[job->at];

	entry->result = result;
	if (job->at == job->slot)
		job->first_state = state;
	else
		__atomic_store_n(&entry->state, state, __ATOMIC_RELAXED);
	job->failed |= state == MEMSC_CANCELED || memsc_failed(result);
	job->error = 0;
	job->call.begun = false;
	return ATTEMPT_ENDED;
}

static enum attempt_outcome cancel_step(struct fallback_job *job)
{
	if (job->failed)
		return end_step(job, MEMSC_CANCELED, MEMSC_CANCELED_CHAIN);
	return end_step(job, MEMSC_CANCELED,
			stop_of(job) == STOP_DEADLINE ? MEMSC_CANCELED_DEADLINE :
							MEMSC_CANCELED_EARLY);
}

/* Ends a step short of its call's end. What it has moved is its result. */
static enum attempt_outcome give_up(struct fallback_job *job)
{
	if (!job->error)
		memsc_attempt_abandon(&job->call);
	if (job->call.done || job->error)
		return end_step(job, MEMSC_DONE, job->call.done ?: job->error);
	return cancel_step(job);
}

static enum attempt_outcome run_step(struct fallback_job *job, enum job_runner runner)
{
	struct call_attempt *call = &job->call;
	bool stoppable = job_is_stoppable(job), signalled;
	enum attempt_outcome outcome;

	if (job->gathered) {
		job->ran++;
		return end_step(job, MEMSC_DONE, call->result);
	}
	if (job->never_starts || (stoppable && job->failed) ||
	    (!call->begun && !load_call(job, &job->ring->entries[job->at])))
		return cancel_step(job);
	if (job->error || (stoppable && stop_of(job)))
		return give_up(job);

	outcome = attempt(job, runner);
	if (outcome == ATTEMPT_STARVES)
		return end_step(job, MEMSC_CANCELED, MEMSC_CANCELED_NO_BUFFER);
	call->begun = true;
	call->blocks = outcome == ATTEMPT_BLOCKS;
	if (call->blocks ? runner != RUN_BY_HELPER : outcome == ATTEMPT_PARKS)
		return outcome;
	if (call->blocks && !wait_in_call(job))
		return give_up(job);
	job->ran_on_owner |= runner == RUN_BY_OWNER;
	job->ran++;
	signalled = runner != RUN_BY_OWNER && may_have_raised(call) && pass_signal_on(job->ring);
	return end_step(job, signalled ? MEMSC_SIGNALLED : MEMSC_DONE, call->result);
}

enum attempt_outcome memsc_job_run(struct fallback_job *job, enum job_runner runner)
{
	enum attempt_outcome outcome;

	while ((outcome = run_step(job, runner)) == ATTEMPT_ENDED && job_has_more_steps(job))
		job->at = job->ring->entries[job->at].next;
	return outcome;
}
