/* SPDX-License-Identifier: GPL-2.0 */
/* A job: an unordered call or chain that waits, or that any worker may run, until it is completed. */
#ifndef MEMSC_JOB_H
#define MEMSC_JOB_H

#include "pool/worker.h"
#include "ring/stats.h"
#include "ring/work.h"
#include "wait/io.h"
#include "wait/poll.h"

enum memsc_stop {
	MEMSC_STOP_NONE,
	MEMSC_STOP_CANCEL,
	MEMSC_STOP_DEADLINE,
	MEMSC_STOP_ABORT, /* the ring is dead; ends clean-up steps too */
};

struct memsc_job_step {
	struct memsc_entry
		call; /* the kernel's copy; its state and result are set when the step ends */
	struct memsc_entry *entry; /* in the ring */
};

struct memsc_job {
	struct memsc_waiter waiter;
	struct hlist_node ring_node; /* guarded by the ring's lock */
	u16 slot; /* of the first step */
	u8 room; /* in @steps */
	u8 count;
	struct task_struct *thread; /* that runs the job now */

	/* These are cleared when the job starts. */
	/* clang-format off */
	struct_group(progress,
		/* Changed under the ring's lock. */
		struct memsc_job *follower; /* starts when this ends */
		enum memsc_stop stop;
		bool follows; /* it is another's @follower, and so on no run queue */

		/* From here on all belongs to @thread. */
		u8 at; /* the first step that has not ended */
		u8 served; /* steps that have run */
		bool started;
		enum memsc_bounce bounce; /* of an earlier step */
		bool canceled_early; /* before it started, so not even a clean-up step runs */
		bool cleaning; /* the current step is a clean-up */
		bool failed; /* an earlier step did */
		bool has_deadline;
	);
	/* clang-format on */
	struct memsc_instance *program; /* that the current step has begun to run */
	struct memsc_poll_set files; /* that the current step waits for */
	struct memsc_io io;
	struct hrtimer deadline;
	u64 began; /* when the current step did, if it is traced */
	struct memsc_job_step steps[];
};

void memsc_job_start_deadline(struct memsc_job *job);
void memsc_job_stop(struct memsc_job *job, enum memsc_stop stop);
void memsc_job_await_stop(struct memsc_job *job);
enum memsc_state memsc_job_wait(struct memsc_job *job, long *result);
void memsc_job_yield(struct memsc_job *job);

static inline struct memsc_job *memsc_job_first(struct list_head *jobs)
{
	return list_first_entry_or_null(jobs, struct memsc_job, waiter.node);
}

/* The caller holds the ring's lock, and @slot is one that memsc_ring_entry() has found. */
static inline struct hlist_head *memsc_job_bucket(struct memsc_kring *ring, unsigned int slot)
{
	if (slot >= MEMSC_FIRST_SLOTS)
		return &ring->more_jobs[slot % MEMSC_MORE_JOB_BUCKETS];
	return &ring->jobs[slot % MEMSC_JOB_BUCKETS];
}

/* Prepares a free job for @count steps from @slot. It looks woken, so no stop puts it on @queue. */
static __always_inline void memsc_job_init(struct memsc_job *job, struct memsc_job_queue *queue,
					   unsigned int slot, unsigned int count)
{
	memset(&job->progress, 0, sizeof(job->progress));
	job->waiter.queue = queue;
	atomic_set(&job->waiter.state, MEMSC_WAITER_WOKEN);
	job->slot = slot;
	job->count = count;
}

/* Puts a job that no thread has on its run queue. The caller holds the ring's lock. */
static inline void memsc_job_queue(struct memsc_job *job)
{
	atomic_set(&job->waiter.state, MEMSC_WAITER_ASLEEP);
	memsc_waiter_wake(&job->waiter);
}

/* Makes the current thread the one that runs the job, and that memsc_job_stop() interrupts. */
static inline void memsc_job_enter(struct memsc_job *job)
{
	WRITE_ONCE(job->thread, current);
	/* Its barrier pairs with memsc_job_stop(), and with an owner that cancels and then reads @taken. */
	memsc_waiter_run(&job->waiter);
	if (!job->started) {
		job->started = true;
		job->canceled_early = READ_ONCE(job->steps[0].entry->cancel);
	}
}

/* Undoes that. An interrupt for this job has landed by now, so the pending work before the next job clears it. */
static inline void memsc_job_leave(struct memsc_job *job)
{
	/* Pairs with memsc_job_stop(). */
	smp_store_mb(job->thread, NULL);
	if (unlikely(READ_ONCE(job->stop)))
		memsc_job_await_stop(job);
}

/* Whether the current step should give up. */
static inline bool memsc_job_stopped(struct memsc_job *job)
{
	enum memsc_stop stop = READ_ONCE(job->stop);

	return unlikely((stop && (stop == MEMSC_STOP_ABORT || !job->cleaning)) ||
			job->canceled_early || memsc_worker_is_dying());
}

static inline bool memsc_state_has_run(enum memsc_state state)
{
	return state == MEMSC_DONE || state == MEMSC_SIGNALLED;
}

static inline bool memsc_step_succeeded(const struct memsc_entry *call)
{
	return memsc_state_has_run(call->state) && !IS_ERR_VALUE((unsigned long)call->result);
}

/* Records how the current step has ended, and goes to the next. */
static inline void memsc_job_end_step(struct memsc_job *job, struct memsc_entry *call,
				      enum memsc_state state, long result)
{
	if (likely(memsc_state_has_run(state))) {
		memsc_work_finish(job->waiter.ring, call, result, &job->began);
		job->served++;
		job->failed |= IS_ERR_VALUE((unsigned long)result);
	} else if (state == MEMSC_BOUNCED) {
		memsc_stats_bounce(job->waiter.ring, call->nr, result);
		job->bounce = result;
	} else {
		if (!job->failed && READ_ONCE(job->stop) == MEMSC_STOP_DEADLINE)
			result = MEMSC_CANCELED_DEADLINE;
		job->failed = true;
	}
	call->state = state;
	call->result = result;
	if (++job->at == job->count && unlikely(job->has_deadline))
		hrtimer_cancel(&job->deadline);
}

static inline size_t memsc_job_size(unsigned int steps)
{
	return roundup_pow_of_two(sizeof(struct memsc_job) + steps * sizeof(struct memsc_job_step));
}

/* The most memory that the job in one slot takes without a further charge. */
static inline size_t memsc_job_max_size(void)
{
	return memsc_job_size(MEMSC_MAX_CHAIN) + memsc_watches_size(MEMSC_RESERVED_WATCHES);
}

#endif
