/* SPDX-License-Identifier: MIT */
/*
 * When forwarding is not worth it. A thread earns credit with each call that a
 * polling worker serves, and pays for everything slower. Out of credit, it
 * rests: it traps a number of calls, more each time, and tries again.
 */
#ifndef MEMSC_POLICY_H
#define MEMSC_POLICY_H

#include "route.h"

/* With this much, forwarding has proved itself, and rests are short again. */
#define MEMSC_GOOD_CREDIT 1024
/* Enough for the run of slow calls with which a program turns to other work. */
#define MEMSC_FULL_CREDIT 4096

/* In quick calls: enough of them to make the delay a small share of all. */
enum memsc_cost {
	MEMSC_COST_BOUNCE = 8,
	MEMSC_COST_COLD = 16, /* no worker was polling the ring */
	MEMSC_COST_DOORBELL = 32,
	MEMSC_COST_SLEEP = 128,
};

static inline void memsc_policy_earn(struct memsc_thread *thread)
{
	if (memsc_unlikely(thread->credit < MEMSC_FULL_CREDIT) &&
	    ++thread->credit == MEMSC_GOOD_CREDIT)
		thread->next_rest = 0;
}

memsc_hidden void memsc_policy_charge(struct memsc_thread *thread, unsigned int cost,
				      unsigned int reason);
memsc_hidden void memsc_policy_rest(struct memsc_thread *thread, unsigned int reason);

/* Forgets all that the thread has learnt. */
memsc_hidden void memsc_policy_reset(struct memsc_thread *thread);

/* Makes a new thread trap its first calls. False if it need not, or has. */
memsc_hidden bool memsc_policy_delay(struct memsc_thread *thread);

/* Keeps children from inheriting a delay that is nearly over. */
memsc_hidden void memsc_policy_before_fork(struct memsc_thread *thread);

memsc_hidden void memsc_policy_bounced(struct memsc_thread *thread, long nr, int fd,
				       unsigned int reason);

/* The hint that applies to a call whose first argument is @fd, if any. */
static inline struct memsc_hint *memsc_policy_hint(struct memsc_thread *thread, unsigned int traits,
						   int fd)
{
	struct memsc_hint *hint = &thread->hints[(unsigned int)fd % MEMSC_FD_HINTS];

	return (hint->traits & traits) && hint->fd == fd ? hint : 0;
}

/* The bounce to expect for such a call, or 0 if it should be tried. */
memsc_hidden unsigned int memsc_policy_follow(struct memsc_hint *hint, long nr);

#endif
