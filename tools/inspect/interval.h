/* SPDX-License-Identifier: MIT */
/* What became of the calls of some processes between two moments. */
#ifndef MEMSC_TOOLS_INTERVAL_H
#define MEMSC_TOOLS_INTERVAL_H

#include "sample.h"
#include "traps.h"
#include "tree.h"

struct moment {
	struct snapshot module;
	struct trap_snapshot traps;
	pid_t root;
	struct tree tree;
};

struct activity {
	struct memsc_stat total; /* at the end of the interval */
	struct memsc_stat change; /* only its counters mean anything */
	struct call_counts traps; /* without those that wake or await a worker */
	__u64 trapped; /* their sum, and the calls that were made in batches */
	char *command;
};

struct interval {
	double seconds;
	struct activity *processes; /* the busiest first */
	size_t count;
	struct activity sum; /* its PID is 0 */
	double ended_cpu; /* the seconds of descendants that have ended, whose calls are left out */
};

/* For @root and its descendants; with 0, for all that the module has counters for. */
struct moment moment_take(pid_t root);
void moment_free(struct moment *moment);

/* For the processes that there are at the @end. */
struct interval interval_between(const struct moment *start, const struct moment *end);
void interval_free(struct interval *interval);

static inline __u64 calls_served(const struct activity *activity)
{
	return calls_forwarded(&activity->change) + activity->change.deferred;
}

static inline __u64 calls_made(const struct activity *activity)
{
	return calls_served(activity) + activity->trapped;
}

#endif
