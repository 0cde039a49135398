/* SPDX-License-Identifier: MIT */
/* Deadlines: nanoseconds on CLOCK_MONOTONIC, as in the ABI. */
#ifndef MEMSC_CLOCK_H
#define MEMSC_CLOCK_H

#include <linux/types.h>
#include <stdint.h>
#include <time.h>

#define MEMSC_NEVER ((__u64)INT64_MAX)
#define MEMSC_SECOND 1000000000L

static inline __u64 memsc_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * MEMSC_SECOND + now.tv_nsec;
}

static inline __u64 memsc_deadline(int64_t timeout_ns)
{
	__u64 deadline = timeout_ns < 0 ? MEMSC_NEVER : memsc_now() + timeout_ns;

	return deadline < MEMSC_NEVER ? deadline : MEMSC_NEVER;
}

static inline struct timespec memsc_timespec(__u64 ns)
{
	return (struct timespec){ .tv_sec = ns / MEMSC_SECOND, .tv_nsec = ns % MEMSC_SECOND };
}

/* The time left until @deadline, in @buffer, or NULL if it never comes. */
static inline struct timespec *memsc_time_left(__u64 deadline, struct timespec *buffer)
{
	__u64 now;

	if (deadline == MEMSC_NEVER)
		return NULL;
	now = memsc_now();
	*buffer = memsc_timespec(deadline > now ? deadline - now : 0);
	return buffer;
}

#endif
