/* SPDX-License-Identifier: MIT */
/* A meter's reading, grouped by process and thread, with the sums. The busiest come first. */
#ifndef MEMSC_TOOLS_PROFILE_H
#define MEMSC_TOOLS_PROFILE_H

#include "events.h"

/* The rows of a thread or, if their @tid is 0, those of a process that are no thread's. */
struct thread_profile {
	struct memsc_usage *rows;
	size_t count;
	struct memsc_usage sum; /* with the ids and the name */
};

struct process_profile {
	struct thread_profile *threads;
	size_t count;
	struct thread_profile shared;
	struct memsc_usage threads_sum, sum; /* the second includes @shared */
};

struct profile {
	double seconds;
	const struct events *events;
	unsigned int partial_events;
	bool sender_events;
	struct process_profile *processes;
	size_t count;
	struct memsc_usage overflow;
	struct memsc_usage *rows; /* of all threads */
};

/* The calling process is left out. */
struct profile profile_make(const struct memsc_reading *reading, const struct events *events,
			    double seconds);
void profile_free(struct profile *profile);

#endif
