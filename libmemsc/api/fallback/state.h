/* SPDX-License-Identifier: MIT */
/*
 * The inside of a pool. The ring's owner attempts each job as it posts it. One that has to wait for
 * a file is parked in an epoll set, and attempted again by whoever finds the file ready: the owner
 * while it waits or, when the owner stays away, the monitor thread. A call that can wait in no
 * other way gets a helper thread to itself.
 *
 * Nothing tells a thread whether another has given up a right; Landlock, for one, leaves no trace.
 * But a new thread has its creator's rights. So a thread makes only calls that were posted before
 * it started, or whose rest is portable, and the owner replaces the monitor when it leaves any other
 * behind. In MEMSC_FALLBACK_THREAD the program has chosen otherwise, and the monitor attempts every job.
 *
 * The pool's lock guards everything here, and is held on entry to every function, unless a comment
 * says otherwise. It is dropped while a job runs.
 */
#ifndef MEMSC_POOL_STATE_H
#define MEMSC_POOL_STATE_H

#include <limits.h>
#include <pthread.h>
#include <stddef.h>

#include "attempt.h"
#include "clock.h"
#include "list.h"
#include "fallback.h"

#define MEMSC_CHUNK_WATCHES 65536

enum memsc_runner {
	MEMSC_OWNER,
	MEMSC_MONITOR,
	MEMSC_HELPER,
};

enum memsc_stop {
	MEMSC_STOP_NONE,
	MEMSC_STOP_CANCEL,
	MEMSC_STOP_DEADLINE,
};

/* A call or a chain that has left its stream. There is one for each slot. */
struct memsc_job {
	struct memsc_link link; /* on one of the pool's lists, or parked; on none while it runs */
	struct memsc_fallback *pool;
	__u64 deadline; /* once it has been stopped: when to interrupt its helper again */
	unsigned long monitors; /* that had been started when it was posted */
	unsigned int timer; /* its place in the heap, from 1 */
	int helper_tid; /* while that is in a call which a stop ends */
	unsigned char stop; /* enum memsc_stop; also read without the lock */
	bool active;
	/* The rest belongs to the thread that runs the job. */
	bool ordered, failed, never_starts, ran_on_owner;
	bool blocks; /* the current step needs a helper */
	unsigned char ran;
	unsigned char first_state; /* the first entry's, held back until the job ends */
	unsigned short slot, at;
	int fd; /* that the current step parks on */
	int error; /* ends the current step in place of its call */
	struct memsc_progress progress;
};

struct memsc_fallback {
	/* Constant. */
	struct memsc_entry *entries;
	struct memsc_control *control;
	__u64 *done;
	enum memsc_fallback_mode mode;
	int owner_tid;

	bool entered; /* the owner's own: it is in one of the pool's functions */
	bool owner_needed; /* a job can go on, and no other thread may run it; also read unlocked */

	pthread_mutex_t lock;
	unsigned int head[MEMSC_STREAMS];
	unsigned int unseen; /* the first ordered entry that is newer than the monitor */
	bool ordered_busy;
	bool unordered_first;
	struct memsc_link ready; /* jobs that can go on */
	struct memsc_link for_owner; /* the same, but the monitor may not run them */
	struct memsc_link starved; /* jobs for which no helper could be started */
	unsigned int nr_jobs; /* that are active */
	unsigned int nr_helpers;
	unsigned int nr_monitors; /* with those that have been replaced, and have yet to exit */
	int owner_cpu;
	__u64 trapped; /* also read without the lock */
	pthread_cond_t thread_gone;

	pthread_t monitor; /* any other is to exit */
	bool has_monitor; /* also read without the lock */
	bool wants_monitor, wants_new_monitor;
	bool monitor_works; /* a new one waits until its forerunner has stopped */
	bool monitor_at_once; /* it does not wait for the owner to stay away */
	bool monitor_sleeps, monitor_sleeps_for_ever;
	unsigned long monitors; /* that have been started */
	unsigned long monitor_keys;
	unsigned long owner_polls;

	int eventfd; /* the ring's */
	int epoll, timerfd, monitor_wakeup; /* all or none are open */
	int descriptor; /* see memsc_fallback_descriptor() */
	unsigned int nr_chunks; /* beyond which @watches has none */

	__u64 alarm; /* what @timerfd is set to */
	unsigned int nr_timers;
	/* Only the pages that are used take memory. */
	struct memsc_watch *watches[INT_MAX / MEMSC_CHUNK_WATCHES + 1]; /* by descriptor */
	unsigned short timers[MEMSC_MAX_SLOTS + 1];
	struct memsc_job jobs[MEMSC_MAX_SLOTS];
};

/* pool.c. Zeros that take memory only where they are written, and are not a forked child's. */
memsc_hidden void *memsc_fallback_map(size_t size);

/* stream.c */
memsc_hidden bool memsc_stream_waits(const struct memsc_fallback *pool,
				     enum memsc_stream_id stream);
memsc_hidden struct memsc_job *memsc_stream_take(struct memsc_fallback *pool,
						 enum memsc_runner runner);
memsc_hidden void memsc_stream_show_all(struct memsc_fallback *pool);
memsc_hidden struct memsc_job *memsc_job_begin(struct memsc_fallback *pool, int slot, bool ordered,
					       __u64 deadline);
memsc_hidden void memsc_job_finish(struct memsc_job *job);
memsc_hidden void memsc_fallback_call_owner(struct memsc_fallback *pool);

/* step.c. Without the lock. */
memsc_hidden enum memsc_outcome memsc_job_run(struct memsc_job *job, enum memsc_runner runner);
memsc_hidden void memsc_job_resume_bounced(struct memsc_job *job);

/* serve.c */
memsc_hidden void memsc_job_serve(struct memsc_job *job, enum memsc_runner runner);
memsc_hidden void memsc_job_stop(struct memsc_job *job, enum memsc_stop stop);
memsc_hidden bool memsc_fallback_serve_next(struct memsc_fallback *pool, enum memsc_runner runner);
memsc_hidden void memsc_fallback_look(struct memsc_fallback *pool, enum memsc_runner runner);

/* monitor.c */
memsc_hidden bool memsc_fallback_monitor_start(struct memsc_fallback *pool);
memsc_hidden void memsc_fallback_monitor_wake(struct memsc_fallback *pool);
memsc_hidden void memsc_fallback_monitor_dismiss(struct memsc_fallback *pool);

/* park.c */
memsc_hidden int memsc_parking_open(struct memsc_fallback *pool);
memsc_hidden void memsc_parking_close(struct memsc_fallback *pool);
memsc_hidden bool memsc_job_park(struct memsc_job *job);
memsc_hidden void memsc_parked_wake(struct memsc_fallback *pool);

/* timers.c */
memsc_hidden void memsc_timer_add(struct memsc_fallback *pool, struct memsc_job *job);
memsc_hidden void memsc_timer_remove(struct memsc_fallback *pool, struct memsc_job *job);
memsc_hidden struct memsc_job *memsc_timer_first(struct memsc_fallback *pool);
memsc_hidden void memsc_alarm_by(struct memsc_fallback *pool, __u64 when);

static inline void memsc_job_move(struct memsc_job *job, struct memsc_link *list)
{
	memsc_list_remove(&job->link);
	memsc_list_insert(&job->link, list->prev);
}

/* NULL if the list is empty. */
static inline struct memsc_job *memsc_job_first(struct memsc_link *list)
{
	return memsc_list_empty(list) ? NULL : memsc_container(list->next, struct memsc_job, link);
}

#endif
