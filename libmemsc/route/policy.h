/* SPDX-License-Identifier: MIT */
/*
 * Which threads forward. Waiting for a worker is slower than a trap, so by
 * default only a thread that is meant to stay out of the kernel does. Any other
 * backs off: it traps a number of calls, more each time, and is then reviewed,
 * which sets its mode anew. So does a thread whose calls no worker can serve for now.
 */
#ifndef MEMSC_POLICY_H
#define MEMSC_POLICY_H

#include "perthread.h"

/* The most calls between two reviews of a thread, each of which may cost it a trap. */
#define MEMSC_REVIEW_CALLS 4096

/* Whether any thread has ever been meant to forward. */
extern memsc_hidden bool memsc_may_have_workers;

/*
 * Sets the mode of a thread that has no call in flight, and takes away a ring
 * that does not fit it. Returns 0 if the thread is to forward, or else why it
 * now backs off.
 */
memsc_hidden unsigned int memsc_policy_review(struct memsc_thread *thread);

/* For a thread that has just set an affinity, perhaps its own. */
memsc_hidden void memsc_policy_moved(struct memsc_thread *thread);

/* Has the thread trap its next calls, which are counted under @reason. */
memsc_hidden void memsc_policy_back_off(struct memsc_thread *thread, unsigned int reason);

/* Backs off if the calls after the one that has bounced would bounce too. */
memsc_hidden void memsc_policy_bounced(struct memsc_thread *thread, unsigned int reason);

/* Ends the thread's back-off, and has it reviewed at its next call. */
static inline void memsc_policy_reset(struct memsc_thread *thread)
{
	thread->backoff = 0;
	thread->next_backoff = 0;
	thread->until_review = 0;
}

#endif
