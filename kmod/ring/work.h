/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells tracers and meters whose call the current thread is running. Each of these is one no-op
 * instruction until somebody listens.
 */
#ifndef MEMSC_RING_WORK_H
#define MEMSC_RING_WORK_H

#include "core/work.h"
#include "ring.h"

void __memsc_work_begin(struct memsc_kring *ring, const struct memsc_entry *call);
void __memsc_work_finish(struct memsc_kring *ring, const struct memsc_entry *call, long result,
			 u64 began);

/* Before a call is checked, or goes on after a wait. Unless it @resumes, the time goes in *@began. */
#define memsc_work_begin(ring, call, began, resumes) \
	do {                                         \
		if (!memsc_is_traced())              \
			break;                       \
		if (!(resumes))                      \
			*(began) = ktime_get_ns();   \
		__memsc_work_begin(ring, call);      \
	} while (0)

/* For a call that has run, before its result is published. */
static __always_inline void memsc_work_finish(struct memsc_kring *ring,
					      const struct memsc_entry *call, long result,
					      const u64 *began)
{
	if (memsc_is_traced())
		__memsc_work_finish(ring, call, result, *began);
}

#endif
