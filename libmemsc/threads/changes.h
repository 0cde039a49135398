/* SPDX-License-Identifier: MIT */
/*
 * Rare waits for another kernel thread: for a carrier to drop a mask or to exit, for the monitor to
 * answer. They share one futex, and each waiter tests its condition again after every change.
 */
#ifndef MEMSC_CHANGES_H
#define MEMSC_CHANGES_H

#include "scheduler.h"

/* Sleeps in the kernel until @condition holds, or until @deadline. */
#define wait_for_change(condition, deadline)                                                  \
	do {                                                                                  \
		unsigned int seen_;                                                           \
		__u64 deadline_ = (deadline);                                                 \
                                                                                              \
		add_to(memsc_scheduler.change_waiters, 1);                                    \
		do                                                                            \
			seen_ = load(memsc_scheduler.changes);                                \
		while (!(condition) && sleep_on(&memsc_scheduler.changes, seen_, deadline_)); \
		add_to(memsc_scheduler.change_waiters, -1);                                   \
	} while (0)

/* A full barrier must lie between the change and this. It pairs with the count of waiters. */
static inline void announce_change(void)
{
	if (memsc_likely(!load(memsc_scheduler.change_waiters)))
		return;
	add_to(memsc_scheduler.changes, 1);
	memsc_trap(__NR_futex, &memsc_scheduler.changes, FUTEX_WAKE_PRIVATE, INT_MAX);
}

#endif
