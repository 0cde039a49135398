// SPDX-License-Identifier: MIT
#include "policy.h"

#include "calls.h"
#include "config.h"
#include "stats.h"

/* A ring and a worker cost about as much as this many calls. */
#define START_DELAY 256
#define FIRST_CREDIT 384
#define SHORTEST_REST 256
#define SHORTEST_CROWDED_REST 32
#define LONGEST_REST 65536
#define LONGEST_HINT 255

/*
 * A core is often taken for only a moment, and to ask again costs one trap. So
 * those rests start short and grow slowly, and end soon after the core is free.
 */
void memsc_policy_rest(struct memsc_thread *thread, unsigned int reason)
{
	bool crowded = reason == MEMSC_BOUNCE_CROWDED;
	unsigned int shortest = crowded ? SHORTEST_CROWDED_REST : SHORTEST_REST;
	unsigned int calls = thread->next_rest > shortest ? thread->next_rest : shortest;
	unsigned int next = calls + (crowded ? calls / 4 : calls);

	thread->rest_reason = reason;
	thread->rest = calls;
	thread->next_rest = next < LONGEST_REST ? next : LONGEST_REST;
	thread->credit = FIRST_CREDIT;
}

void memsc_policy_charge(struct memsc_thread *thread, unsigned int cost, unsigned int reason)
{
	unsigned int credit = thread->credit;

	if (memsc_config.always)
		return;
	if (credit >= cost)
		thread->credit = credit - cost;
	else
		memsc_policy_rest(thread, reason);
}

void memsc_policy_reset(struct memsc_thread *thread)
{
	thread->rest = 0;
	thread->rest_reason = 0;
	thread->next_rest = 0;
	thread->credit = 0;
	thread->shard = 0;
	for (int i = 0; i < MEMSC_FD_HINTS; i++)
		thread->hints[i].traits = 0;
}

bool memsc_policy_delay(struct memsc_thread *thread)
{
	if (memsc_config.always || thread->rest_reason)
		return false;
	thread->rest_reason = MEMSC_TRAP_STARTING;
	thread->rest = START_DELAY - 1;
	thread->credit = FIRST_CREDIT;
	return true;
}

void memsc_policy_before_fork(struct memsc_thread *thread)
{
	if (thread->rest_reason == MEMSC_TRAP_STARTING && !thread->ring.entries)
		thread->rest = START_DELAY;
}

static void add_hint(struct memsc_thread *thread, unsigned int traits, int fd)
{
	struct memsc_hint *hint = memsc_policy_hint(thread, traits, fd);
	unsigned int span = hint ? 2U * hint->span + 1 : 1;

	if (memsc_config.always || !traits)
		return;
	hint = &thread->hints[(unsigned int)fd % MEMSC_FD_HINTS];
	hint->fd = fd;
	hint->traits = traits;
	hint->span = span < LONGEST_HINT ? span : LONGEST_HINT;
	hint->rest = hint->span;
}

unsigned int memsc_policy_follow(struct memsc_hint *hint, long nr)
{
	/* A try that bounced would have refilled the rest. */
	if (!hint->rest || nr == __NR_close) {
		hint->traits = 0;
		return 0;
	}
	if (!--hint->rest)
		return 0;
	return hint->traits & MEMSC_T_FD0 ? MEMSC_BOUNCE_FILE : MEMSC_BOUNCE_WOULD_BLOCK;
}

void memsc_policy_bounced(struct memsc_thread *thread, long nr, int fd, unsigned int reason)
{
	unsigned int traits = memsc_traits(nr);

	switch (reason) {
	case MEMSC_BOUNCE_FILE:
		if (!(traits & MEMSC_T_PATH1) && nr != __NR_close)
			add_hint(thread, traits & MEMSC_T_FD0, fd);
		break;
	case MEMSC_BOUNCE_WOULD_BLOCK:
		add_hint(thread, traits & (MEMSC_T_IN | MEMSC_T_OUT), fd);
		break;
	case MEMSC_BOUNCE_CALL:
	case MEMSC_BOUNCE_CONTEXT:
	case MEMSC_BOUNCE_SECCOMP:
		break;
	default:
		/* The next call would fare no better, under any policy. */
		memsc_policy_rest(thread, reason);
		return;
	}
	memsc_policy_charge(thread, MEMSC_COST_BOUNCE, reason);
}
