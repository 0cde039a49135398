/* SPDX-License-Identifier: MIT */
/*
 * The calls that a fiber can wait in by itself. Each function runs in a
 * critical section, and returns the call's result or one of the values here.
 */
#ifndef MEMSC_WAITS_H
#define MEMSC_WAITS_H

#include "scheduler.h"

/* Below any error that the kernel returns. */
enum {
	/* Start again once the signal handlers, if any, have run. */
	RESTART_ALWAYS = -5000,
	RESTART_IF_ALLOWED, /* or give EINTR, after a handler without SA_RESTART */
	RESTART_UNLESS_HANDLED, /* or give EINTR, after any handler */
	/* Make the call as it is. */
	TRAP_NOW,
	TRAP_BLOCKING, /* since it will probably block */
};

/* What outlasts a restart. */
struct wait {
	const struct memsc_syscall *call;
	__u64 deadline; /* 0 until it is known */
	unsigned int outcome; /* what to count a trap as */
};

memsc_hidden long memsc_wait_sleep(struct memsc_fiber *self, struct wait *wait);
memsc_hidden long memsc_wait_poll(struct memsc_fiber *self, struct wait *wait);
memsc_hidden long memsc_wait_select(struct memsc_fiber *self, struct wait *wait);
memsc_hidden long memsc_wait_epoll(struct memsc_fiber *self, struct wait *wait);
/* For a transparent call. */
memsc_hidden long memsc_wait_transfer(struct memsc_fiber *self, struct wait *wait);

static inline bool is_valid_time(const struct timespec *time)
{
	return time->tv_sec >= 0 && (unsigned long)time->tv_nsec < MEMSC_SECOND;
}

/* @time is valid. What is over a century away never comes. */
static inline __u64 deadline_after(__u64 start, const struct timespec *time)
{
	if ((unsigned long)time->tv_sec >= MEMSC_NEVER / MEMSC_SECOND / 2)
		return MEMSC_NEVER;
	return (start + memsc_nanoseconds(time)) ?: 1;
}

/* Sets the deadline, unless this is a restart. A null @timeout is none. */
static inline void start_timeout(struct wait *wait, const struct timespec *timeout)
{
	if (!wait->deadline)
		wait->deadline = timeout ? deadline_after(memsc_now(), timeout) : MEMSC_NEVER;
}

#endif
