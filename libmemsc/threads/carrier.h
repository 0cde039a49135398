/* SPDX-License-Identifier: MIT */
/* Carriers, the kernel threads that run fibers: how they start and end. */
#ifndef MEMSC_CARRIER_H
#define MEMSC_CARRIER_H

#include "scheduler.h"

/* The signal mask of a carrier that runs no fiber. */
#define IDLE_MASK (~SIGNAL_BIT(HOST_BROADCAST_SIGNAL))
/* No thread has this one, because SIGKILL cannot be blocked. */
#define UNKNOWN_MASK (~0UL)

struct carrier {
	struct pthread thread; /* the thread pointer between two fibers */
	struct memsc_fiber scheduler; /* what runs between two fibers */
	struct memsc_fiber *fiber; /* the last that it ran */
	struct memsc_fiber *mask_owner; /* the detached fiber whose mask it has kept, if any */
	signals_t mask; /* but for what @scheduler has deferred */
	struct runqueue *rq; /* the monitor may have taken it since */
	bool may_stall; /* in a fiber or a batch, from which it may not return soon */
	bool stalled; /* it has lost its run queue in a fiber, and is still in that fiber */
	unsigned int searches; /* run queues that it has looked at, so that each gets its turn */
	int tid;

	/* Guarded by the carriers' lock. */
	struct memsc_link link, spare_link;
	unsigned int is_spare;
	unsigned int broadcasts; /* the number that have reached it */
};

/* A carrier that has no kernel thread yet, or null. */
memsc_hidden struct carrier *memsc_carrier_make(void);
memsc_hidden void memsc_carrier_free(struct carrier *carrier);
/* Lists a carrier that has a kernel thread. Under the carriers' lock, if there are others. */
memsc_hidden void memsc_carrier_add(struct carrier *carrier);
/* Lists a carrier as a spare, which waits for a run queue. Under the carriers' lock. */
memsc_hidden void memsc_carrier_add_spare(struct carrier *carrier);
/*
 * Clones the calling kernel thread, which is @parent's. Returns the new one's id, or -errno. Any
 * but the monitor starts as a spare, unless it has a fiber.
 */
memsc_hidden int memsc_carrier_start(struct carrier *carrier, struct carrier *parent,
				     int (*main)(void *carrier));
/* For the calling carrier, which has no run queue. */
memsc_hidden _Noreturn void memsc_carrier_exit(struct carrier *carrier);

/*
 * The last spare is kept in reserve, until a limit on threads leaves no other carrier for a run
 * queue. While it is there, a carrier can block without holding up the other fibers for good.
 */
static inline bool has_reserve_carrier(void)
{
	return memsc_likely(read_once(memsc_scheduler.spares.first));
}

#define carrier_at(pointer) memsc_container(pointer, struct carrier, link)

/* Under the carriers' lock. */
#define for_each_carrier(each)                                                        \
	for (struct carrier *each = carrier_at(memsc_scheduler.carriers.first); each; \
	     each = carrier_at(each->link.next))

#endif
