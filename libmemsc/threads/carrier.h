/* SPDX-License-Identifier: MIT */
/* The kernel threads: how they start, run fibers, stand by and end. */
#ifndef MEMSC_CARRIER_H
#define MEMSC_CARRIER_H

#include "scheduler.h"

/* A carrier that has no kernel thread yet, or null. */
memsc_hidden struct carrier *memsc_carrier_make(void);
memsc_hidden void memsc_carrier_free(struct carrier *carrier);
/* Makes the calling kernel thread the carrier's. */
memsc_hidden void memsc_carrier_adopt(struct carrier *carrier);
/* Clones the calling kernel thread, which is @parent's. Returns the new one's id, or -errno. */
memsc_hidden int memsc_carrier_start(struct carrier *carrier, struct carrier *parent,
				     int (*main)(void *carrier));
/* Runs the carrier's @fiber if it has one, and then whatever a run queue offers. */
memsc_hidden int memsc_carrier_main(void *carrier);
memsc_hidden _Noreturn void memsc_carrier_exit(struct carrier *carrier);

/* Gives a wanted run queue to a spare. False if there is none. */
memsc_hidden bool memsc_carrier_reuse(struct runqueue *rq);
/* The same, or else has the monitor start a carrier. */
memsc_hidden void memsc_carrier_request(struct runqueue *rq);
/* Makes the spares notice that the scheduler is closing. */
memsc_hidden void memsc_carrier_dismiss_spares(void);

/* Under the carriers' lock. */
#define for_each_carrier(each)                                      \
	for (struct carrier *each = memsc_scheduler.carriers; each; \
	     each = each->next == memsc_scheduler.carriers ? NULL : each->next)

#endif
