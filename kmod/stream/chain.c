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

bool memsc_chain_is_valid(const struct memsc_job_step *steps, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		if (!step_is_valid(&steps[i].call, i))
			return false;
	return true;
}
