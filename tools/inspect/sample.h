/* SPDX-License-Identifier: MIT */
/* The module's counters at one moment, for the processes that the caller may see. */
#ifndef MEMSC_TOOLS_SAMPLE_H
#define MEMSC_TOOLS_SAMPLE_H

#include <stddef.h>
#include <sys/types.h>

#include "memsc_abi.h"

struct snapshot {
	double time; /* in seconds, on CLOCK_MONOTONIC */
	struct memsc_stat *processes; /* by rising PID; from malloc() */
	size_t count;
};

/* Of one process, or with 0 of all. Dies if the module cannot be asked. */
struct snapshot sample_take(pid_t pid);

/* The counters of process @pid, or null. */
const struct memsc_stat *sample_find(const struct snapshot *sample, pid_t pid);

/* What has been added to the counters of @process since @earlier. */
struct memsc_stat sample_change(const struct snapshot *earlier, const struct memsc_stat *process);

/* Adds the counters of @part to @sum. */
void sample_add(struct memsc_stat *sum, const struct memsc_stat *part);

/* The calls that workers ran. */
static inline __u64 calls_forwarded(const struct memsc_stat *counts)
{
	return counts->calls - counts->batched;
}

static inline __u64 calls_bounced(const struct memsc_stat *counts)
{
	__u64 sum = 0;

	for (int reason = 0; reason < MEMSC_BOUNCE_LIMIT; reason++)
		sum += counts->bounces[reason];
	return sum;
}

#endif
