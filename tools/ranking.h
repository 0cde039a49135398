/* SPDX-License-Identifier: MIT */
/* The system calls that were made most often, by name. */
#ifndef MEMSC_TOOLS_RANKING_H
#define MEMSC_TOOLS_RANKING_H

#include "stats.h"

/* A count for each call's number. */
struct call_counts {
	__u64 of[MEMSC_STATS_CALLS];
};

/*
 * Such as "read", "program" for the run of one, or "call-470" for a number that the kernel's headers
 * lack. A watched process may post any number. From malloc().
 */
char *call_name(int nr);

/*
 * The first few, as in "read 200, epoll_wait 12", or null if there are none. With @seconds above 0
 * the figures are rates. From malloc().
 */
char *ranking_text(const struct call_counts *counts, double seconds);

#endif
