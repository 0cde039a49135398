/* SPDX-License-Identifier: MIT */
/* Counts what becomes of each call, if the user has asked for that. */
#ifndef MEMSC_COUNT_H
#define MEMSC_COUNT_H

#include "route.h"
#include "stats.h"

/* Null unless calls are being counted. */
extern memsc_hidden struct memsc_stats *memsc_counts;

memsc_hidden void memsc_count_init(void);

/* Prints and clears this process's counts, if they are its own to print. */
memsc_hidden void memsc_count_report(void);

memsc_hidden bool memsc_count_slowly(struct memsc_thread *thread, unsigned int outcome);

/* Returns whether the call was forwarded, so that it can be a tail call. */
static inline bool memsc_count(struct memsc_thread *thread, unsigned int outcome)
{
	if (memsc_unlikely(memsc_counts))
		return memsc_count_slowly(thread, outcome);
	return outcome == MEMSC_FORWARDED;
}

#endif
