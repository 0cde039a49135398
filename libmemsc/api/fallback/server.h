/* SPDX-License-Identifier: MIT */
/*
 * The server's half of the ring protocol: entries become jobs, and jobs end their entries.
 *
 * The owner attempts each job as it posts it. One that has to wait for a file is parked, and
 * attempted again by whoever finds the file ready: the owner while it waits or, when the owner stays
 * away, the monitor. A call that can wait in no other way gets a helper.
 *
 * A call must have no right that its poster had given up. A new thread has its creator's rights, so
 * the monitor may make any call that was posted before it started. It may make a later one if the
 * rest of that depends on no right, or only on those that the owner finds unchanged as it leaves the
 * call behind. For any other call the owner replaces the monitor then, since it may never come back.
 *
 * Each function here needs the ring's lock, which is dropped while a job runs.
 */
#ifndef MEMSC_FALLBACK_SERVER_H
#define MEMSC_FALLBACK_SERVER_H

#include "events.h"
#include "rights.h"

struct fallback_monitor {
	pthread_t thread; /* any other is to exit */
	bool exists; /* also read without the lock */
	bool polls; /* the thread backend: it attempts every job, with whatever rights it has */
	bool at_once; /* it does not wait for the owner to stay away */
	bool works; /* a new one waits until its forerunner has stopped */
	bool sleeps, sleeps_for_ever;
	bool wanted, stale; /* the owner is to start one if there is none, or in any case */
	unsigned int count; /* with those that have been replaced, and have yet to exit */
	unsigned long started_at, compared_at; /* the newest job's serial number at those times */
	unsigned long memory_rights;
	struct memsc_rights rights; /* the owner's, when it started the monitor */
};

struct memsc_fallback {
	struct job_ring ring;
	struct memsc_control *control;
	__u64 *done;

	bool entered; /* the owner is in one of the fallback's functions; read without the lock */
	bool owner_needed; /* another thread has ended a job, or left one to it; also read unlocked */
	bool owner_sleeps; /* on the epoll set, from which no other thread may then take events */
	int owner_cpu;
	unsigned long owner_turns; /* how often it has polled, or gone on with a parked job */

	/* What memsc_fallback_try() has left for the job in a slot, if it has @begun. */
	struct call_attempt tried;
	unsigned int tried_slot;

	unsigned int head[MEMSC_STREAMS];
	unsigned long serial; /* of the newest job */
	unsigned int nr_jobs, nr_helpers;
	bool ordered_busy;
	struct memsc_list ordered; /* jobs behind the busy one */
	struct memsc_list for_owner; /* ready jobs that the monitor may not run */
	struct memsc_list starved; /* jobs for which no helper could be started */
	__u64 trapped; /* also read without the lock */
	int eventfd; /* the ring's */
	pthread_cond_t thread_gone;
	struct fallback_monitor monitor;

	/* Only the pages that are used take memory. */
	struct fallback_events events;
	struct fallback_job jobs[MEMSC_MAX_SLOTS];
};

/* Whether either stream has an entry to take. This one needs no lock. */
memsc_hidden bool memsc_server_has_posts(const struct memsc_fallback *server);
memsc_hidden struct fallback_job *memsc_server_begin_job(struct memsc_fallback *server, int slot,
							 bool ordered, __u64 deadline);
/* False if there was nothing that @runner could go on with. */
memsc_hidden bool memsc_server_run_next(struct memsc_fallback *server, enum job_runner runner);
/* After each poll of the events: stops the jobs that are overdue, and retries the starved ones. */
memsc_hidden void memsc_server_expire(struct memsc_fallback *server, enum job_runner runner);
/* For a job that has started. This may make it ready. */
memsc_hidden void memsc_server_stop_job(struct memsc_fallback *server, struct fallback_job *job,
					enum job_stop stop);
/* For a job that the owner leaves behind: asks for a monitor that may go on with it. */
memsc_hidden void memsc_server_leave_job(struct memsc_fallback *server,
					 const struct fallback_job *job);
memsc_hidden void memsc_server_wake_monitor(struct memsc_fallback *server);

#endif
