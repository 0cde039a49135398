// SPDX-License-Identifier: MIT
#include "stall.h"

#include "clock.h"
#include "fallback/thread.h"
#include "fallback/transfer.h"
#include "slots.h"

/* The mark: a flag that no ordered entry has otherwise. It is gone before the module looks again. */
#define ENTRY_MADE MEMSC_ENTRY_LINK

void memsc_stall_lock(struct memsc_ring *ring)
{
	ring->stall.entered = true;
	pthread_mutex_lock(&ring->stall.lock);
	if (!ring->stall.has_results)
		return;
	ring->stall.has_results = false;
	memsc_for_each_ordered(slot, ring) {
		struct memsc_entry *entry = memsc_entry_at(ring, slot);

		if (!(entry->flags & ENTRY_MADE))
			continue;
		entry->flags &= ~ENTRY_MADE;
		ring->counters.trapped++;
		memsc_make_ready(ring, slot, entry->result);
	}
}

bool memsc_has_owners_rights(const struct memsc_ring *ring)
{
	return !memsc_check(ring) ||
	       memsc_client_request(&ring->queue.client, MEMSC_IOC_COMPARE, 0) == 1;
}

static bool has_posters_keys(const struct memsc_ring *ring, const struct memsc_entry *entry)
{
	unsigned int set = (entry->flags & MEMSC_ENTRY_KEYS_MASK) / MEMSC_ENTRY_KEYS(1);

	return !set || ring->queue.client.control->keys[set - 1] == memsc_key_rights();
}

/* Makes the rest of a call on this thread. False if it has not ended within @patience. */
static bool wait_in_call(struct call_attempt *call, int64_t patience)
{
	__u64 deadline = memsc_deadline(patience);
	struct memsc_alarm alarm;
	bool ended;

	if (deadline != MEMSC_NEVER && !memsc_alarm_start(&alarm, patience))
		return false;
	do {
		call->result = memsc_attempt_blocking(call);
		ended = memsc_attempt_is_over(call);
	} while (!ended && memsc_now() < deadline);
	if (deadline != MEMSC_NEVER)
		memsc_alarm_stop(&alarm);
	return ended;
}

bool memsc_stall_make(struct memsc_ring *ring, struct memsc_entry *entry, int64_t patience)
{
	struct call_attempt call = { .nr = entry->nr, .exact = true };
	bool ended;

	if (memsc_check(ring) && !has_posters_keys(ring, entry))
		return false;
	__builtin_memcpy(call.args, entry->args, sizeof(call.args));
	/* The attempt finds out whether a write must go on after a signal has cut it short. */
	ended = ((memsc_traits(call.nr) & MEMSC_T_OUT) &&
		 memsc_attempt_transfer(&call) == ATTEMPT_ENDED) ||
		wait_in_call(&call, patience);
	if (ended || call.done) {
		entry->result = ended ? call.result : call.done;
		entry->flags |= ENTRY_MADE;
		__atomic_store_n(&entry->cancel, 1, __ATOMIC_RELAXED);
		ring->stall.has_results = true;
	}
	return ended;
}
