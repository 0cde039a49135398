/* SPDX-License-Identifier: MIT */
/* The perf events that a meter reads: one of each kind on each thread, which new threads inherit. */
#ifndef MEMSC_METER_COUNTERS_H
#define MEMSC_METER_COUNTERS_H

#include <linux/perf_event.h>

#include "memsc.h"

/* What each followed thread has, in the order of opening. */
enum {
	COUNTER_ANCHOR, /* see memsc_counters_init() */
	COUNTER_MARK, /* the module follows whoever has it */
	COUNTER_EVENTS,
	COUNTERS = COUNTER_EVENTS + MEMSC_MAX_EVENTS,
};

struct counted_thread {
	int tid;
	unsigned int opened; /* the number of @fds in use, any of which may be -1 */
	int fds[COUNTERS];
};

struct counted_threads {
	struct counted_thread *list;
	size_t count, room;
};

struct counter_set {
	int meter; /* the module's descriptor, which is not the set's to close */
	unsigned int count; /* of @attributes */
	struct perf_event_attr attributes[COUNTERS];
	struct counted_threads threads; /* sorted by id */
	struct counted_threads
		senders; /* the dedicated cores' threads, which get only the events */
	bool senders_counted;
	uint64_t missed_ns[MEMSC_MAX_EVENTS]; /* for which an event has had no counter */
};

void memsc_counters_init(struct counter_set *set, int meter);
void memsc_counters_free(struct counter_set *set);

/* Opens the counters that the threads of @pid still lack. Returns 0 or -errno. */
int memsc_counters_open(struct counter_set *set, int pid);

/* Adds an event, for later calls of the above. Returns its index or -errno. */
int memsc_counters_add(struct counter_set *set, const struct perf_event_attr *event);
/* Undoes that. */
void memsc_counters_drop_last(struct counter_set *set);

/* A bit for each event that has had no counter at some time since the last call. */
unsigned int memsc_counters_missed(struct counter_set *set);

#endif
