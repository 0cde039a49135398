/* SPDX-License-Identifier: MIT */
/* Counting the calls of one of the module's functions, with a kprobe. */
#ifndef PROBE_H
#define PROBE_H

#include "raw.h"

#define TRACING "/sys/kernel/tracing/"

static inline void start_counting(const char *function)
{
	char probe[128];

	snprintf(probe, sizeof(probe), "p:counted/calls memsc:%s", function);
	write_file(TRACING "kprobe_events", probe);
	write_file(TRACING "events/counted/calls/enable", "1");
}

static inline long stop_counting(void)
{
	long count;

	if (sscanf(first_line(TRACING "kprobe_profile"), " calls %ld", &count) != 1)
		errx(1, "cannot read the kprobe's count");
	write_file(TRACING "events/counted/calls/enable", "0");
	write_file(TRACING "kprobe_events", "-:counted/calls");
	return count;
}

#endif
