// SPDX-License-Identifier: GPL-2.0
#include "chain.h"

static bool shot_is_valid(const struct memsc_entry *call)
{
	const u64 *args = call->args;

	if (call->nr == __NR_accept4)
		return !args[1] && !args[2] && args[5] && args[5] <= MEMSC_MAX_ACCEPTED;
	return call->nr == __NR_recvfrom && !(args[3] & ~MSG_DONTWAIT) && !args[4] &&
	       args[5] <= MEMSC_POOL_BUFFERS;
}

static bool step_is_valid(const struct memsc_entry *call, unsigned int index)
{
	unsigned int flags = call->flags & ~MEMSC_ENTRY_KEYS_MASK;

	if (flags == MEMSC_ENTRY_SHOT)
		return !index && shot_is_valid(call);
	if (flags == MEMSC_ENTRY_AFTER)
		return !index && call->after < MEMSC_MAX_SLOTS;
	if ((call->flags & ~MEMSC_UNORDERED_FLAGS) ||
	    (index && (call->flags & MEMSC_ENTRY_DEADLINE)))
		return false;
	for (int arg = 0; (call->flags & MEMSC_ENTRY_REFS) >> arg; arg++)
		if ((call->flags & MEMSC_ENTRY_REF(arg)) && call->args[arg] >= index)
			return false;
	return true;
}

static bool holds(const struct memsc_job_step *steps, unsigned int count,
		  const struct memsc_entry *entry)
{
	while (count--)
		if (steps[count].entry == entry)
			return true;
	return false;
}

/* The rest of memsc_chain_copy(), once the first step has been copied and has named @next. */
struct memsc_chain memsc_chain_follow(struct memsc_kring *ring, struct memsc_entry *next,
				      struct memsc_job_step *steps, unsigned int room)
{
	enum memsc_chain_kind kind = MEMSC_CHAIN_VALID;
	unsigned int count = 1;

	while (next && !holds(steps, count, next)) {
		const struct memsc_entry *call = &steps[count - 1].call;

		if (!step_is_valid(call, count - 1))
			kind = MEMSC_CHAIN_INVALID;
		if (!(call->flags & MEMSC_ENTRY_LINK))
			return (struct memsc_chain){ kind, count, next };
		if (count == MEMSC_MAX_CHAIN || !memsc_entry_posted(next))
			break;
		if (count == room)
			return (struct memsc_chain){ MEMSC_CHAIN_NO_ROOM, count };
		next = memsc_step_copy(ring, next, &steps[count++]);
	}
	return (struct memsc_chain){ MEMSC_CHAIN_BROKEN, count };
}
