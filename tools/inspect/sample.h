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

/* What has been added to the counters of @process since @earlier. */
struct memsc_stat sample_change(const struct snapshot *earlier, const struct memsc_stat *process);

/* The calls that workers ran. */
static inline __u64 calls_forwarded(const struct memsc_stat *counts)
{
	return counts->calls - counts->batched;
}

#endif
