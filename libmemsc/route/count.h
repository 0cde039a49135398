/* SPDX-License-Identifier: MIT */
/* Counts what becomes of each call, if the user has asked for that. */
#ifndef MEMSC_COUNT_H
#define MEMSC_COUNT_H

#include "perthread.h"
#include "stats.h"

/* Null unless calls are being counted. */
extern memsc_hidden struct memsc_stats *memsc_counts;

/* What to count for the calls of a thread in MEMSC_MODE_TRAP. */
extern memsc_hidden unsigned int memsc_unconfined_reason;

/* @segment is the value of MEMSC_STATS_SHM, or null. */
memsc_hidden void memsc_count_init(const char *segment);

/* Prints and clears this process's counts, if they are its own to print. */
memsc_hidden void memsc_count_report(void);

/* Leaves a mark among the counts, if there are any. */
static inline void memsc_count_unmet(enum memsc_unmet unmet)
{
	if (memsc_counts)
		__atomic_fetch_or(&memsc_counts->unmet, 1U << unmet, __ATOMIC_RELAXED);
}

/* Returns whether the call has been made, as memsc_route() does. */
static inline bool memsc_count(struct memsc_thread *thread, long nr, unsigned int outcome)
{
	bool served = outcome == MEMSC_FORWARDED || outcome == MEMSC_DEFERRED;
	struct memsc_stats *stats = memsc_counts;

	if (memsc_unlikely(stats)) {
		unsigned int shard;

		if (memsc_unlikely(!thread->shard))
			thread->shard = __atomic_add_fetch(&stats->threads, 1, __ATOMIC_RELAXED);
		shard = thread->shard % MEMSC_STATS_SHARDS;
		__atomic_fetch_add(&stats->counts[shard][outcome], 1, __ATOMIC_RELAXED);
		if (!served && (unsigned long)nr < MEMSC_STATS_CALLS)
			__atomic_fetch_add(&stats->trapped[shard][nr], 1, __ATOMIC_RELAXED);
	}
	return served;
}

#endif
