/* SPDX-License-Identifier: MIT */
/* The perf events that a user names. */
#ifndef MEMSC_TOOLS_EVENTS_H
#define MEMSC_TOOLS_EVENTS_H

#include <linux/perf_event.h>

#include "memsc.h"

struct events {
	int count;
	char *names[MEMSC_MAX_EVENTS];
	struct perf_event_attr attributes[MEMSC_MAX_EVENTS];
};

/* Appends those of a list such as "cycles,page-faults:u". Dies on a bad one. */
void events_parse(struct events *events, const char *list);

/* Has the meter count them all, or dies. */
void events_count(const struct events *events, struct memsc_meter *meter);

#endif
