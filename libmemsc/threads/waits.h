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
	moment_t deadline; /* 0 until it is known */
	unsigned int outcome; /* what to count a trap as */
};

memsc_hidden long memsc_wait_futex(struct memsc_fiber *self, struct wait *wait);
memsc_hidden long memsc_wait_sleep(struct memsc_fiber *self, struct wait *wait);
memsc_hidden long memsc_wait_poll(struct memsc_fiber *self, struct wait *wait);
memsc_hidden long memsc_wait_select(struct memsc_fiber *self, struct wait *wait);
memsc_hidden long memsc_wait_epoll(struct memsc_fiber *self, struct wait *wait);
/* For a transparent call. */
memsc_hidden long memsc_wait_transfer(struct memsc_fiber *self, struct wait *wait);
/* Notes what such a call, once made, says about its descriptor. */
memsc_hidden void memsc_transfer_learn(const struct memsc_syscall *call, long result);

memsc_hidden bool memsc_futexes_init(void);
/* Wakes every waiter, so that it waits in the kernel instead. */
memsc_hidden void memsc_futexes_close(void);
/* For a child of vfork(), outside any critical section. */
memsc_hidden long memsc_futex_of_child(const struct memsc_syscall *call);
/* Returns what FUTEX_WAIT does, or one of the values above. */
memsc_hidden long memsc_futex_wait(struct memsc_fiber *self, const volatile int *address, int value,
				   unsigned int bits, moment_t deadline);
/* Returns the number of threads woken. */
memsc_hidden int memsc_futex_wake(struct memsc_fiber *waker, const volatile int *address, int most,
				  unsigned int bits);

static inline bool is_valid_time(const struct timespec *time)
{
	return time->tv_sec >= 0 && (unsigned long)time->tv_nsec < SECOND;
}

/* @time is valid. What is centuries away never comes. */
static inline moment_t moment_after(moment_t start, const struct timespec *time)
{
	if ((unsigned long)time->tv_sec >= NEVER / SECOND / 4)
		return NEVER;
	return (start + time->tv_sec * SECOND + time->tv_nsec) ?: 1;
}

/* Sets the deadline, unless this is a restart. A null @timeout is none. */
static inline void start_timeout(struct wait *wait, const struct timespec *timeout)
{
	if (!wait->deadline)
		wait->deadline = timeout ? moment_after(memsc_now(), timeout) : NEVER;
}

static inline struct timespec time_left(const struct wait *wait)
{
	moment_t now = memsc_now();

	return to_timespec(wait->deadline > now ? wait->deadline - now : 0);
}

#endif
