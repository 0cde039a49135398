/* SPDX-License-Identifier: MIT */
/*
 * Times, in nanoseconds. A deadline is a time on CLOCK_MONOTONIC, as in the ABI.
 *
 * Only the functions that read a clock need a C library. The router, which has none, traps for the
 * time and converts it with memsc_nanoseconds().
 */
#ifndef MEMSC_CLOCK_H
#define MEMSC_CLOCK_H

#include <linux/types.h>
#include <stdint.h>
#include <time.h>

#define MEMSC_NEVER ((__u64)INT64_MAX)
#define MEMSC_MICROSECOND 1000L
#define MEMSC_MILLISECOND 1000000L
#define MEMSC_SECOND 1000000000L

/* Inside musl this is the library's private name, since a program may define the public one. */
#ifndef MEMSC_CLOCK_GETTIME
#define MEMSC_CLOCK_GETTIME clock_gettime
#endif

static inline __u64 memsc_nanoseconds(const struct timespec *time)
{
	return (__u64)time->tv_sec * MEMSC_SECOND + time->tv_nsec;
}

static inline struct timespec memsc_timespec(__u64 ns)
{
	return (struct timespec){ .tv_sec = ns / MEMSC_SECOND, .tv_nsec = ns % MEMSC_SECOND };
}

static inline __u64 memsc_read_clock(clockid_t clock)
{
	struct timespec now = { 0 };

	MEMSC_CLOCK_GETTIME(clock, &now);
	return memsc_nanoseconds(&now);
}

static inline __u64 memsc_now(void)
{
	return memsc_read_clock(CLOCK_MONOTONIC);
}

/* When a timeout that starts now ends. A negative one never does. */
static inline __u64 memsc_deadline(int64_t timeout_ns)
{
	__u64 deadline = timeout_ns < 0 ? MEMSC_NEVER : memsc_now() + timeout_ns;

	return deadline < MEMSC_NEVER ? deadline : MEMSC_NEVER;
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
