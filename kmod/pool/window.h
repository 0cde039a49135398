/* SPDX-License-Identifier: GPL-2.0 */
/* The polling window: for how long a pool that has run out of work goes on looking for more. */
#ifndef MEMSC_WINDOW_H
#define MEMSC_WINDOW_H

#include <linux/types.h>

/*
 * Belongs to the pool's poller or, while there is none, to the holder of the pool's lock. Runners
 * read @visits and @size. Times are from local_clock().
 */
struct memsc_window {
	unsigned int visits; /* to a ring or to the ready jobs, since the pool was last idle */
	bool woken_by_job; /* and not by a new call */
	s64 size; /* in nanoseconds; negative if the next visit is not to widen it */
	u64 idle_from, idle_to; /* the gap before @visits, or the present one if there are none */

	/* What memsc_window_is_open() has last allowed. */
	u64 poll_ns;
	u64 scan_ns; /* the scanner reads it too, and also obeys scan_us */
};

void memsc_window_wake(struct memsc_window *window, bool by_job);
bool memsc_window_is_open(struct memsc_window *window, bool adaptive, u64 active_at, u64 now);
u64 memsc_window_for_runner(const struct memsc_window *window, bool adaptive);

/* Whether the poller is likely to stop as soon as it finds no work. */
static inline bool memsc_window_is_shut(const struct memsc_window *window)
{
	return !window->poll_ns && window->visits <= 1;
}

#endif
