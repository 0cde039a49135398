// SPDX-License-Identifier: GPL-2.0
#include "job.h"

#include "compat/compat.h"
#include "pool/interrupt.h"

/* Makes the job end as soon as it can. */
void memsc_job_stop(struct memsc_job *job, enum memsc_stop stop)
{
	struct task_struct *thread;

	lockdep_assert_held(&job->waiter.ring->lock);

	if (job->stop && stop != MEMSC_STOP_ABORT)
		return;
	WRITE_ONCE(job->stop, stop);
	/* Its barrier pairs with the stores to @thread and @cleaning: one side sees the other. */
	memsc_waiter_wake(&job->waiter);
	thread = READ_ONCE(job->thread);
	if (thread && (stop == MEMSC_STOP_ABORT || !READ_ONCE(job->cleaning)))
		memsc_interrupt_send(thread);
}

/* Waits for a memsc_job_stop() in progress, so that its interrupt cannot hit a later call. */
void memsc_job_await_stop(struct memsc_job *job)
{
	spin_lock_irq(&job->waiter.ring->lock);
	spin_unlock_irq(&job->waiter.ring->lock);
}

static enum hrtimer_restart deadline_passes(struct hrtimer *timer)
{
	struct memsc_job *job = container_of(timer, struct memsc_job, deadline);
	unsigned long flags;

	spin_lock_irqsave(&job->waiter.ring->lock, flags);
	memsc_job_stop(job, MEMSC_STOP_DEADLINE);
	spin_unlock_irqrestore(&job->waiter.ring->lock, flags);
	return HRTIMER_NORESTART;
}

void memsc_job_start_deadline(struct memsc_job *job)
{
	job->has_deadline = true;
	compat_hrtimer_setup(&job->deadline, deadline_passes);
	hrtimer_start(&job->deadline, min_t(u64, job->steps[0].call.deadline, KTIME_MAX),
		      HRTIMER_MODE_ABS);
}

/*
 * Waits for the job's poll set, without a thread. Returns MEMSC_DONE with the number of files that
 * are ready, which is 0 after a socket's timeout; or the state and result with which the step ends;
 * or MEMSC_POSTED, and then the job is asleep and no longer the caller's.
 */
enum memsc_state memsc_job_wait(struct memsc_job *job, long *result)
{
	struct memsc_poll_set *files = &job->files;

	while (!memsc_job_stopped(job)) {
		*result = memsc_poll_set_check(files);
		if (*result || READ_ONCE(files->is_over))
			return MEMSC_DONE;
		*result = MEMSC_BOUNCE_FILE;
		if (files->too_many_queues)
			return MEMSC_BOUNCED;
		/* A stop that still sees this thread has woken the job before, so the sleep fails. */
		WRITE_ONCE(job->thread, NULL);
		if (memsc_waiter_sleep(&job->waiter))
			return MEMSC_POSTED;
		cond_resched();
		memsc_job_enter(job);
	}
	/* What a signal would do to the call. One that has not waited might never have had to. */
	if (!files->has_waited)
		*result = MEMSC_CANCELED_EARLY;
	else if (files->for_io && !files->has_timeout)
		*result = MEMSC_CANCELED_RESTARTABLE;
	else
		*result = MEMSC_CANCELED_INTERRUPTED;
	return MEMSC_CANCELED;
}

/* For a worker: puts the job behind the others that are ready. It is then no longer the caller's. */
void memsc_job_yield(struct memsc_job *job)
{
	memsc_job_leave(job);
	spin_lock_irq(&job->waiter.ring->lock);
	memsc_job_queue(job);
	spin_unlock_irq(&job->waiter.ring->lock);
}
