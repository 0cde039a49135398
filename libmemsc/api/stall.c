// SPDX-License-Identifier: MIT
#include "stall.h"

#include "clock.h"
#include "fallback/thread.h"
#include "fallback/transfer.h"
#include "slots.h"

static void take_result(struct memsc_ring *ring, int slot)
{
	struct memsc_entry *entry = memsc_entry_at(ring, slot);

	if (!(entry->flags & MEMSC_ENTRY_MADE))
		return;
	entry->flags &= ~MEMSC_ENTRY_MADE;
	ring->counters.trapped++;
	memsc_make_ready(ring, slot, entry->result);
}

void memsc_stall_lock(struct memsc_ring *ring)
{
	ring->stall.entered = true;
	pthread_mutex_lock(&ring->stall.lock);
	if (!ring->stall.has_results)
		return;
	ring->stall.has_results = false;
	memsc_for_each_ordered(slot, ring)
		take_result(ring, slot);
	memsc_for_each_slot(first, ring) {
		if (!(ring->calls[first].flags & MEMSC_CALL_SERIAL) ||
		    memsc_serial_follows(&ring->calls[first]))
			continue;
		for (int slot = first; slot != MEMSC_NO_SLOT;
		     slot = memsc_serial_after(&ring->calls[slot]))
			take_result(ring, slot);
	}
	if (ring->stall.signal)
		memsc_thread_signal((int)memsc_trap(__NR_gettid), ring->stall.signal);
	ring->stall.signal = 0;
}

bool memsc_has_owners_rights(const struct memsc_ring *ring)
{
	return !memsc_check(ring) ||
	       memsc_client_request(&ring->queue.client, MEMSC_IOC_COMPARE, 0) == 1;
}

bool memsc_has_posters_keys(const struct memsc_ring *ring, const struct memsc_entry *entry)
{
	unsigned int set = (entry->flags & MEMSC_ENTRY_KEYS_MASK) / MEMSC_ENTRY_KEYS(1);

	if (!memsc_check(ring))
		return true;
	return set ? ring->queue.client.control->keys[set - 1] == memsc_key_rights() :
		     !memsc_client_needs_keys(&ring->queue.client);
}

/* Makes the rest of a call on this thread. False if it has not ended within @patience. */
static bool wait_at_most(struct call_attempt *call, int64_t patience)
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

/* False if the call has not ended within @patience. */
static bool make(struct call_attempt *call, int64_t patience)
{
	/* Only after an attempt does a write go on when a signal has cut it short. */
	if ((memsc_traits(call->nr) & MEMSC_T_OUT) && memsc_attempt_transfer(call) == ATTEMPT_ENDED)
		return true;
	return wait_at_most(call, patience);
}

/* Keeps a SIGPIPE or SIGXFSZ for the owner, which may have blocked it. */
static bool make_for_other(struct memsc_ring *ring, struct call_attempt *call, int64_t patience)
{
	const unsigned long raised = MEMSC_RAISED_SIGNALS;
	unsigned long blocked = 0;
	bool ended;

	memsc_trap(__NR_rt_sigprocmask, SIG_BLOCK, &raised, &blocked, sizeof(raised));
	ended = make(call, patience);
	ring->stall.signal = memsc_take_raised_signal() ?: ring->stall.signal;
	memsc_trap(__NR_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof(blocked));
	return ended;
}

static void end_call(struct memsc_ring *ring, struct memsc_entry *entry, long result)
{
	entry->result = result;
	entry->flags = (entry->flags & ~MEMSC_ENTRY_BEGUN) | MEMSC_ENTRY_MADE;
	__atomic_store_n(&entry->cancel, 1, __ATOMIC_RELAXED);
	ring->stall.has_results = true;
}

static long done_of(const struct memsc_entry *entry)
{
	return memsc_stall_has_begun(entry) ? entry->result : 0;
}

void memsc_stall_give_up(struct memsc_ring *ring, struct memsc_entry *entry)
{
	end_call(ring, entry, done_of(entry) ?: -ECANCELED);
}

enum memsc_made memsc_stall_make(struct memsc_ring *ring, struct memsc_entry *entry,
				 int64_t patience)
{
	struct call_attempt call = { .nr = entry->nr, .exact = true, .done = done_of(entry) };

	__builtin_memcpy(call.args, entry->args, sizeof(call.args));
	if (memsc_check(ring) ? make_for_other(ring, &call, patience) : make(&call, patience)) {
		end_call(ring, entry, call.result);
		return MEMSC_MADE_WHOLE;
	}
	if (call.done == done_of(entry))
		return MEMSC_MADE_NOTHING;
	entry->result = call.done;
	entry->flags |= MEMSC_ENTRY_BEGUN;
	return MEMSC_MADE_PART;
}
