/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_TOOLS_CLOCK_H
#define MEMSC_TOOLS_CLOCK_H

#include <time.h>

/* In seconds. */
static inline double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

#endif
