/* SPDX-License-Identifier: MIT */
/*
 * Labels tell the module which fiber a carrier runs, so that a meter can charge that fiber. Each takes
 * a trap, so they are given only while a meter follows the process. The monitor finds that out.
 */
#ifndef MEMSC_LABELS_H
#define MEMSC_LABELS_H

#include "runqueue.h"

/* For a carrier that is about to switch between its scheduler and a fiber. */
memsc_hidden void memsc_labels_switch(const struct memsc_fiber *from, const struct memsc_fiber *to);
/* For a new spare carrier, which would pass for a thread if it never ran a fiber. */
memsc_hidden void memsc_labels_spare(int tid);
/* For a fiber that has a new name. */
memsc_hidden void memsc_labels_rename(const struct memsc_fiber *fiber);
/* For the monitor: asks whether there is a meter, and turns labels on or off. */
memsc_hidden void memsc_labels_review(void);
/* For the monitor: as sleep_on() without a deadline, but a new meter also ends the sleep. */
memsc_hidden void memsc_labels_sleep_on(unsigned int *word, unsigned int value);

/* Nonzero while the monitor has to review. */
static inline __u32 *metered_flag(void)
{
	return &memsc_scheduler.runqueues->ring.client.control->metered;
}

#endif
