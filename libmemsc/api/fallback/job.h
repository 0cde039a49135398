/* SPDX-License-Identifier: MIT */
/* A job is a call or a chain that the fallback has taken on. Its steps follow the module's rules. */
#ifndef MEMSC_FALLBACK_JOB_H
#define MEMSC_FALLBACK_JOB_H

#include <pthread.h>

#include "attempt.h"
#include "client.h"
#include "heap.h"
#include "list.h"

enum job_runner {
	RUN_BY_OWNER, /* the thread that posts on the ring */
	RUN_BY_MONITOR, /* the thread that goes on with waiting jobs while the owner is away */
	RUN_BY_HELPER, /* a thread for one job, which may block */
};

enum job_stop {
	STOP_NONE,
	STOP_CANCEL,
	STOP_DEADLINE,
};

/* What the jobs of one ring share. */
struct job_ring {
	struct memsc_entry *entries;
	__u64 *buffers; /* the bitmap in struct memsc_control */
	pthread_mutex_t lock;
	int owner_tid; /* 0 while the ring is released */
	unsigned long signals; /* bit n: a call has raised signal n meanwhile */
	bool bounces; /* the module serves the ring, and the jobs are the calls that it hands back */
};

/* There is one for each slot. */
struct fallback_job {
	/* The ring's lock guards this group. */
	struct job_ring *ring;
	struct memsc_list *list; /* that @link is on; NULL while the job runs */
	struct memsc_link link;
	struct memsc_timer timer;
	__u64 deadline;
	unsigned long serial; /* in the order of posting */
	int helper_tid; /* while that is in a call which a stop ends */
	unsigned char stop; /* enum job_stop; also read without the lock */
	struct fallback_job *follower; /* is made ready when this ends */
	bool taken, started; /* and has not ended */

	/* The rest belongs to the thread that runs the job. */
	bool ordered, failed, never_starts, ran_on_owner;
	bool gathered; /* its call has been made with others, and has its result */
	unsigned char ran; /* steps */
	unsigned char first_state; /* the first entry's, held back until the job ends */
	unsigned short slot, at; /* of the first step, and of the current one */
	int error; /* ends the current step in place of its call */
	struct call_attempt call; /* of the current step */
};

/* Without the lock. Runs steps until there is none left, or until one has to wait. */
memsc_hidden enum attempt_outcome memsc_job_run(struct fallback_job *job, enum job_runner runner);

/* Makes the first step that the module did not run the current one. */
memsc_hidden void memsc_job_resume_bounced(struct fallback_job *job);

static inline bool job_has_more_steps(const struct fallback_job *job)
{
	return job->ring->entries[job->at].flags & MEMSC_ENTRY_LINK;
}

/* Whether a cancel or the deadline ends the current step. */
static inline bool job_is_stoppable(const struct fallback_job *job)
{
	return !(job->ring->entries[job->at].flags & MEMSC_ENTRY_CLEANUP);
}

/* NULL if @link is. */
static inline struct fallback_job *job_of(struct memsc_link *link)
{
	return memsc_container(link, struct fallback_job, link);
}

/* Takes the job off its list, if any, and appends it to @list, unless that is NULL. */
static inline void job_move(struct fallback_job *job, struct memsc_list *list)
{
	if (job->list)
		memsc_list_remove(job->list, &job->link);
	if (list)
		memsc_list_append(list, &job->link);
	job->list = list;
}

#endif
