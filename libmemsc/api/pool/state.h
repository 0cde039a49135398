/* SPDX-License-Identifier: MIT */
/*
 * The inside of a pool. Workers run jobs. One monitor thread starts workers, notices when they
 * block, and waits for parked jobs' files and for deadlines. All of them exit when idle.
 *
 * The pool's lock guards everything here, and is held on entry to every function, unless a comment
 * says otherwise.
 */
#ifndef MEMSC_POOL_STATE_H
#define MEMSC_POOL_STATE_H

#include <pthread.h>
#include <stddef.h>

#include "clock.h"
#include "list.h"
#include "pool.h"
#include "probe.h"

#define MEMSC_POOL_MAX_WORKERS 256
/* The monitor's period while a worker is at work. A call that lasts a whole one has blocked. */
#define MEMSC_TICK_NS 500000

enum memsc_stop {
	MEMSC_STOP_NONE,
	MEMSC_STOP_CANCEL,
	MEMSC_STOP_DEADLINE,
};

/* A call or a chain that has left its stream. There is one for each slot. */
struct memsc_job {
	struct memsc_link link; /* in the queue, or parked on a watch */
	struct memsc_worker *worker;
	struct memsc_watch *watch;
	__u64 deadline;
	unsigned int timer; /* its place in the heap, from 1 */
	unsigned char stop; /* enum memsc_stop; also read without the lock */
	bool active;
	bool writes; /* on @watch */
	/* The rest belongs to the thread that runs the job. */
	bool ordered, failed, never_starts, may_park, ran_on_owner;
	bool alone; /* while the owner runs it, no helper has a job */
	unsigned char ran;
	unsigned char first_state; /* the first entry's, held back until the job ends */
	unsigned short slot, at;
	int error; /* ends the current step in place of its call */
};

struct memsc_worker {
	struct memsc_link link, idle_link;
	struct memsc_pool *pool;
	pthread_cond_t wakeup;
	struct memsc_job *job;
	unsigned long calls; /* odd during a call; written without the lock */
	unsigned long calls_seen; /* by the monitor, a tick ago */
	unsigned int generation;
	int tid;
	bool stalled; /* in a call that has blocked, so not counted as awake */
	bool shielded; /* in a clean-up step */
	bool interrupted;
};

struct memsc_pool {
	/* Constant. */
	struct memsc_entry *entries;
	struct memsc_control *control;
	__u64 *done;
	enum memsc_pool_mode mode;
	int owner_tid;

	pthread_mutex_t lock;
	unsigned int head[MEMSC_STREAMS];
	bool ordered_busy;
	bool unordered_first;
	unsigned int changes; /* to the queue or the streams' heads; a poller watches it unlocked */
	struct memsc_link queue;
	unsigned int nr_jobs; /* that are active */
	__u64 trapped; /* also read without the lock */

	struct memsc_link workers, idle;
	unsigned int nr_workers;
	unsigned int awake; /* workers that will look for work before long */
	unsigned int generation;
	bool spawn_failed; /* work is waiting, so the monitor tries again at each tick */
	bool closing;
	pthread_cond_t thread_gone;

	bool has_monitor, dismiss_monitor;
	pthread_cond_t monitor_wakeup;
	__u64 monitor_due; /* when it will next wake by itself */

	int eventfd;
	int owner_cpu;
	unsigned int owner_sleeps; /* a futex */
	int awaited_slot;
	bool awaits_unordered;

	int epoll, epoll_wakeup;
	struct memsc_descriptor *descriptors;
	unsigned int nr_descriptors, nr_watches, nr_held;

	unsigned int nr_timers;
	/* Only the pages that are used take memory. */
	unsigned short timers[MEMSC_MAX_SLOTS + 1];
	struct memsc_job jobs[MEMSC_MAX_SLOTS];
};

/* stream.c */
memsc_hidden bool memsc_stream_waits(const struct memsc_pool *pool, enum memsc_stream_id stream);
memsc_hidden struct memsc_job *memsc_stream_take(struct memsc_pool *pool,
						 enum memsc_stream_id stream);
memsc_hidden struct memsc_job *memsc_job_begin(struct memsc_pool *pool, int slot, bool ordered,
					       __u64 deadline);
memsc_hidden void memsc_job_enqueue(struct memsc_pool *pool, struct memsc_job *job);
memsc_hidden void memsc_job_stop(struct memsc_pool *pool, struct memsc_job *job,
				 enum memsc_stop stop);
memsc_hidden void memsc_job_finish(struct memsc_pool *pool, struct memsc_job *job);
memsc_hidden bool memsc_owner_may_wake(const struct memsc_pool *pool);

/* step.c. Without the lock, except that a job with no call left to make may be run with it. */
memsc_hidden bool memsc_job_run(struct memsc_pool *pool, struct memsc_job *job,
				struct memsc_worker *worker, struct memsc_need *need);
memsc_hidden bool memsc_job_must_clean_up(const struct memsc_pool *pool,
					  const struct memsc_job *job);
memsc_hidden void memsc_job_resume_bounced(struct memsc_pool *pool, struct memsc_job *job);

/* worker.c */
memsc_hidden bool memsc_pool_staff(struct memsc_pool *pool, bool may_spawn);
memsc_hidden void memsc_worker_stalls(struct memsc_worker *worker, bool may_spawn);
memsc_hidden void memsc_worker_interrupt(struct memsc_worker *worker);
memsc_hidden void memsc_workers_dismiss(struct memsc_pool *pool);
/* Without the lock. */
memsc_hidden void memsc_worker_shield(struct memsc_worker *worker, bool shielded);

/* monitor.c */
memsc_hidden bool memsc_pool_monitor_start(struct memsc_pool *pool);
memsc_hidden void memsc_pool_monitor_wake_by(struct memsc_pool *pool, __u64 when);
memsc_hidden void memsc_pool_monitor_dismiss(struct memsc_pool *pool);

/* park.c */
memsc_hidden bool memsc_pool_park(struct memsc_pool *pool, struct memsc_job *job,
				  const struct memsc_need *need);
memsc_hidden void memsc_pool_unpark(struct memsc_pool *pool, struct memsc_job *job);
memsc_hidden void memsc_parked_wake(struct memsc_pool *pool);
memsc_hidden void memsc_parking_close(struct memsc_pool *pool);
/* Without the lock: the descriptor to make the call on, or -EBADF. */
memsc_hidden int memsc_watch_fd(const struct memsc_watch *watch);

/* timers.c */
memsc_hidden void memsc_timer_add(struct memsc_pool *pool, struct memsc_job *job);
memsc_hidden void memsc_timer_remove(struct memsc_pool *pool, struct memsc_job *job);
memsc_hidden struct memsc_job *memsc_timer_first(struct memsc_pool *pool);

#endif
