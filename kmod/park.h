/* SPDX-License-Identifier: GPL-2.0 */
/* An unordered call on a pipe or socket waits on the file's poll queue, and holds no worker. */
#ifndef MEMSC_PARK_H
#define MEMSC_PARK_H

#include <linux/hrtimer.h>
#include <linux/poll.h>

#include "attempt.h"

struct memsc_job;
struct memsc_worker;

/* A FIFO that is open for reading and writing has two. */
#define MEMSC_PARK_QUEUES 2

struct memsc_park {
	struct file *file; /* NULL unless the job's current step is waiting */
	struct memsc_progress progress;
	bool begun; /* the call has been past its first look for a cancel */
	bool tried; /* so the next attempt waits for readiness */
	bool armed; /* the queues have been joined */
	bool has_timeout;
	bool timed_out;
	__poll_t events;
	poll_table table;
	unsigned int nr_queues;
	wait_queue_head_t *queues[MEMSC_PARK_QUEUES];
	struct wait_queue_entry waits[MEMSC_PARK_QUEUES];
	struct hrtimer timeout; /* SO_RCVTIMEO or SO_SNDTIMEO */
};

bool memsc_park_begin(struct memsc_job *job, const struct memsc_entry *call);
enum memsc_state memsc_park_run(struct memsc_worker *worker, struct memsc_job *job,
				const struct memsc_entry *call, long *result);

#endif
