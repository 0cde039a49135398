/* SPDX-License-Identifier: GPL-2.0 */
/* A job: an unordered call or chain, from when it is taken off its stream until it ends. */
#ifndef MEMSC_JOB_H
#define MEMSC_JOB_H

#include <linux/hrtimer.h>

#include "ring/ring.h"
#include "wait/await.h"
#include "wait/park.h"

/* A ring's reserve of memory covers polls of this many files. */
#define MEMSC_RESERVED_WATCHES 4

struct memsc_worker;

enum memsc_stop {
	MEMSC_STOP_NONE,
	MEMSC_STOP_CANCEL,
	MEMSC_STOP_DEADLINE,
	MEMSC_STOP_ABORT, /* the ring is dead; ends clean-up steps too */
};

struct memsc_step {
	struct memsc_entry call; /* its state and result are set when the step ends */
	unsigned int slot;
};

/* While it is on its ring's list, it has a reference to the ring and is a user of the pool. */
struct memsc_job {
	struct memsc_ring *ring;
	struct memsc_pool *pool; /* NULL on a batch ring */
	atomic_t state; /* see memsc_job_wake() */
	struct list_head ready_node;

	/* Guarded by the ring's lock, except that a worker names itself without. */
	struct hlist_node ring_node;
	struct task_struct *runner;
	enum memsc_stop stop;
	bool cleaning; /* the current step is a clean-up; the runner sets this without the lock */

	/* These belong to whoever runs the job. */
	unsigned int count;
	unsigned int at; /* the first step that has not ended */
	unsigned int served;
	enum memsc_bounce bounce; /* of an earlier step */
	bool failed; /* an earlier step did */
	bool never_starts; /* it was canceled while still on the stream */
	bool has_deadline;
	struct memsc_park park;
	struct memsc_await await;
	struct memsc_charge watches; /* of the current step, if it polls many files */
	struct memsc_instance *program; /* that the current step has begun to run */
	struct hrtimer deadline;
	struct memsc_step steps[];
};

struct memsc_job *memsc_job_alloc(struct memsc_job_cache *cache, struct memsc_ring *ring,
				  struct memsc_pool *pool, unsigned int count);
void memsc_job_free(struct memsc_job_cache *cache, struct memsc_job *job);
void memsc_job_forget_old(struct memsc_job_cache *cache);
void memsc_job_arm_deadline(struct memsc_job *job);
void memsc_job_run(struct memsc_worker *worker, struct memsc_job *job);
bool memsc_job_run_next(struct memsc_worker *worker);
void memsc_job_stop(struct memsc_job *job, enum memsc_stop stop);

/* For whoever runs a job without memsc_job_run(). */
void memsc_job_resume(struct memsc_job *job);
enum memsc_bounce memsc_job_await(struct memsc_job *job, const struct memsc_entry *call);
void memsc_job_end_step(struct memsc_job *job, enum memsc_state state, long result);
void memsc_job_end(struct memsc_job_cache *cache, struct memsc_job *job);

/* For parking. */
bool memsc_job_stopped(struct memsc_job *job);
bool memsc_job_sleep(struct memsc_job *job);
void memsc_job_wake(struct memsc_job *job);
void memsc_job_yield(struct memsc_job *job);

static inline size_t memsc_watches_size(unsigned int count)
{
	return roundup_pow_of_two(count * sizeof(struct memsc_watch));
}

/* The most memory that the job in one slot takes without a further charge: a longest chain. */
static inline size_t memsc_job_max_size(void)
{
	return roundup_pow_of_two(sizeof(struct memsc_job) +
				  MEMSC_MAX_CHAIN * sizeof(struct memsc_step)) +
	       memsc_watches_size(MEMSC_RESERVED_WATCHES);
}

#endif
