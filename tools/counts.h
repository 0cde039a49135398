/* SPDX-License-Identifier: MIT */
/* The shared memory in which the routers of a tree of processes count their calls. */
#ifndef MEMSC_TOOLS_COUNTS_H
#define MEMSC_TOOLS_COUNTS_H

#include "ranking.h"
#include "stats.h"

struct shared_counts {
	char *id; /* the value for MEMSC_STATS_VARIABLE */
	const struct memsc_stats *stats;
};

/* Dies on failure. The memory is freed when the last process that counts in it has ended. */
struct shared_counts counts_share(void);

/* The calls that have trapped, of all shards. */
struct call_counts counts_trapped(const struct memsc_stats *stats);

/* Takes the counts of @earlier from those of @stats. */
void counts_subtract(struct memsc_stats *stats, const struct memsc_stats *earlier);

#endif
