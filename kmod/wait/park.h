/* SPDX-License-Identifier: GPL-2.0 */
/* An unordered call on a pipe or socket waits on the file's poll queue, and holds no worker. */
#ifndef MEMSC_PARK_H
#define MEMSC_PARK_H

#include <linux/hrtimer.h>

#include "attempt.h"
#include "watch.h"

struct memsc_worker;

struct memsc_park {
	struct memsc_watch watch; /* its file is NULL unless the job's current step is waiting */
	struct memsc_progress progress;
	bool begun; /* the call has been past its first look for a cancel */
	bool tried; /* so the next attempt waits for readiness */
	bool armed; /* it has looked at its file, and any timeout runs */
	bool has_timeout;
	bool timed_out;
	struct hrtimer timeout; /* SO_RCVTIMEO or SO_SNDTIMEO */
};

bool memsc_park_begin(struct memsc_job *job, const struct memsc_entry *call);
enum memsc_state memsc_park_run(struct memsc_worker *worker, struct memsc_job *job,
				const struct memsc_entry *call, long *result);

#endif
