// SPDX-License-Identifier: MIT
#include "policy.h"

#include "affinity.h"
#include "config.h"
#include "count.h"
#include "rings.h"

#define SHORTEST_BACKOFF 256
#define SHORTEST_CHEAP_BACKOFF 32
/*
 * The call that ends a back-off is a sample of the thread's sends. The samples are thus 1021 calls
 * apart, a prime, so that they cannot keep missing the send in a program's loop.
 */
#define LONGEST_UNCONFINED_BACKOFF 1020
#define ENDLESS_BACKOFF __INT_MAX__
/* After this many calls without a back-off, the next one is short again. */
#define GOOD_RUN 16
/* Each call after a context bounce asks for a new worker. After this many, none can be had. */
#define MAX_CONTEXT_BOUNCES 8

_Static_assert(MEMSC_REVIEW_CALLS <= __SHRT_MAX__, "last_context_bounce holds a count of calls");

bool memsc_may_have_workers;

/*
 * A core is often taken for only a moment, and a thread is often pinned soon
 * after its start. To ask again costs one trap at most, so those back-offs start
 * short and grow slowly.
 */
void memsc_policy_back_off(struct memsc_thread *thread, unsigned int reason)
{
	bool cheap = reason == MEMSC_BOUNCE_CROWDED || thread->mode == MEMSC_MODE_TRAP;
	int shortest = cheap ? SHORTEST_CHEAP_BACKOFF : SHORTEST_BACKOFF;
	int calls = thread->next_backoff > shortest ? thread->next_backoff : shortest;
	int next = calls + (cheap ? calls / 4 : calls);
	int longest =
		thread->mode == MEMSC_MODE_TRAP ? LONGEST_UNCONFINED_BACKOFF : MEMSC_REVIEW_CALLS;

	thread->backoff_reason = reason;
	thread->backoff = calls;
	thread->next_backoff = next < longest ? next : longest;
	thread->until_review = 0;
}

static bool context_keeps_changing(struct memsc_thread *thread)
{
	thread->context_bounces = thread->last_context_bounce == thread->until_review + 1 ?
					  thread->context_bounces + 1 :
					  1;
	thread->last_context_bounce = (short)thread->until_review;
	return thread->context_bounces == MAX_CONTEXT_BOUNCES;
}

void memsc_policy_bounced(struct memsc_thread *thread, unsigned int reason)
{
	/* The next call gets a new worker, or names its rights to protection keys. */
	if (reason == MEMSC_BOUNCE_CONTEXT || reason == MEMSC_BOUNCE_PKEYS) {
		if (!context_keeps_changing(thread))
			return;
		if (reason == MEMSC_BOUNCE_CONTEXT)
			reason = MEMSC_BOUNCE_NO_WORKER;
	}
	switch (reason) {
	case MEMSC_BOUNCE_FILE:
	case MEMSC_BOUNCE_WOULD_BLOCK:
	case MEMSC_BOUNCE_CALL:
	case MEMSC_BOUNCE_SECCOMP:
		break;
	default:
		if (thread->until_review <= MEMSC_REVIEW_CALLS - GOOD_RUN)
			thread->next_backoff = 0;
		/* The next call would fare no better, under any policy. */
		memsc_policy_back_off(thread, reason);
	}
}

static enum memsc_mode choose_mode(const struct memsc_thread *thread)
{
	enum memsc_mode mode = MEMSC_MODE_TRAP;

	if (memsc_config.spin)
		return MEMSC_MODE_SPIN;
	if (memsc_config.affinity_matters)
		mode = memsc_affinity_mode(thread->mode);
	return mode == MEMSC_MODE_TRAP && memsc_config.always ? MEMSC_MODE_SLEEP : mode;
}

unsigned int memsc_policy_review(struct memsc_thread *thread)
{
	enum memsc_mode mode = choose_mode(thread);

	if (mode != thread->mode || !thread->backoff_reason)
		thread->next_backoff = 0;
	if (mode == MEMSC_MODE_TRAP)
		memsc_stop_forwarding(thread);
	else if (mode != thread->mode)
		memsc_ring_replace(thread);
	thread->mode = mode;

	if (mode != MEMSC_MODE_TRAP) {
		if (!__atomic_load_n(&memsc_may_have_workers, __ATOMIC_RELAXED))
			__atomic_store_n(&memsc_may_have_workers, true, __ATOMIC_RELAXED);
		thread->backoff_reason = 0;
		thread->backoff = 0;
		thread->until_review = MEMSC_REVIEW_CALLS;
		return 0;
	}
	memsc_policy_back_off(thread, memsc_unconfined_reason);
	if (!memsc_config.affinity_matters && memsc_config.sends == MEMSC_SENDS_DIRECT)
		thread->backoff = ENDLESS_BACKOFF;
	return memsc_unconfined_reason;
}

/* Reviews the thread at once, since the ring of one that has stopped spinning keeps a core busy. */
void memsc_policy_moved(struct memsc_thread *thread)
{
	if (thread->suspended)
		return;
	memsc_policy_reset(thread);
	if (!thread->inflight)
		memsc_policy_review(thread);
}
