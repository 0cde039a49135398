// SPDX-License-Identifier: MIT
#include "complete.h"

#include "bounce.h"
#include "orphans.h"
#include "fallback/fallback.h"
#include "shots.h"
#include "slots.h"
#include "stall.h"
#include "wake.h"

memsc_inline long result_of(const struct memsc_entry *entry, unsigned int state)
{
	if (memsc_likely(state == MEMSC_DONE))
		return entry->result;
	if (state == MEMSC_CANCELED)
		return entry->result == MEMSC_CANCELED_DEADLINE ? -ETIME : -ECANCELED;
	/* The signal is pending; the way back from any trap delivers it before the result. */
	memsc_trap(__NR_getpid);
	return entry->result;
}

memsc_inline bool in_flight(unsigned int state)
{
	return state == MEMSC_POSTED || state == MEMSC_ADOPTED;
}

static void end_adoption(struct memsc_ring *ring, struct memsc_call *call)
{
	call->flags &= ~MEMSC_CALL_ADOPTED;
	ring->adopted--;
}

memsc_inline bool complete_ordered(struct memsc_ring *ring)
{
	bool progress = false;

	while (memsc_any_ordered(ring)) {
		int slot = ring->oldest;
		struct memsc_call *call = &ring->calls[slot];
		const struct memsc_entry *entry = memsc_entry_at(ring, slot);
		unsigned int state = memsc_entry_state(entry);

		if (in_flight(state))
			break;
		progress = true;
		if (memsc_unlikely(state == MEMSC_BOUNCED)) {
			if (!memsc_take_bounce(ring, slot))
				memsc_step_over(ring, slot);
			continue;
		}
		if (memsc_likely(!(call->flags & MEMSC_CALL_READY)))
			memsc_make_ready(ring, slot, result_of(entry, state));
		if (memsc_unlikely(call->flags & MEMSC_CALL_ADOPTED)) {
			end_adoption(ring, call);
			memsc_step_over(ring, slot);
			continue;
		}
		ring->oldest = entry->next;
		memsc_take_back(ring, slot);
	}
	return progress;
}

/* Also stores each step's own result. */
static long chain_result(const struct memsc_ring *ring, int slot)
{
	long verdict = 0;

	memsc_for_each_step(step, ring, slot) {
		const struct memsc_entry *entry = memsc_entry_at(ring, step);
		long result = result_of(entry, memsc_entry_state(entry));

		if (ring->calls[step].out)
			*ring->calls[step].out = result;
		if (!memsc_failed(verdict) &&
		    (memsc_failed(result) || !(entry->flags & MEMSC_ENTRY_CLEANUP)))
			verdict = result;
	}
	return verdict;
}

/* For any unordered call that has ended or bounced. False if it goes on in the fallback. */
static bool complete_any(struct memsc_ring *ring, int slot, unsigned int state)
{
	struct memsc_call *call = &ring->calls[slot];
	const struct memsc_entry *entry = memsc_entry_at(ring, slot);

	if ((state != MEMSC_DONE || call->steps > 1) && memsc_first_bounced(ring, slot) &&
	    memsc_take_bounce(ring, slot) && in_flight(memsc_entry_state(entry)))
		return false;
	if (call->flags & MEMSC_CALL_ADOPTED)
		end_adoption(ring, call);
	ring->unordered--;
	if (call->flags & MEMSC_CALL_SHOT) {
		memsc_shot_ended(ring, slot, result_of(entry, memsc_entry_state(entry)));
		return true;
	}
	if (!(call->flags & MEMSC_CALL_READY)) {
		memsc_make_compound_ready(ring, slot, chain_result(ring, slot));
		if (memsc_failed(call->result))
			memsc_close_orphans(ring, slot);
	}
	memsc_take_back(ring, slot);
	return true;
}

/* Serial calls are taken back in their order, and so one that has bounced is made in its turn. */
static __attribute__((noinline)) void complete_slowly(struct memsc_ring *ring, int slot)
{
	const struct memsc_entry *entry = memsc_entry_at(ring, slot);

	/* One that has been canceled need not wait for that. */
	if (memsc_serial_follows(&ring->calls[slot]) && memsc_entry_state(entry) == MEMSC_BOUNCED &&
	    __atomic_load_n(&entry->cancel, __ATOMIC_RELAXED)) {
		memsc_stall_settle(ring);
		if (memsc_pending(&ring->calls[slot]))
			memsc_write_off(ring, slot, -ECANCELED);
	}
	while (slot != MEMSC_NO_SLOT && !memsc_serial_follows(&ring->calls[slot])) {
		unsigned int state = memsc_entry_state(memsc_entry_at(ring, slot));
		int after = memsc_serial_after(&ring->calls[slot]);

		if (in_flight(state) || !complete_any(ring, slot, state))
			return;
		slot = after;
	}
}

/*
 * A bit in the completion map is only a hint: a call can be collected through its entry before the
 * bit is set, and the slot can be in use again by then.
 */
void memsc_complete_unordered(void *context, unsigned int slot)
{
	const unsigned int plain = MEMSC_CALL_POSTED | MEMSC_CALL_UNORDERED;
	struct memsc_ring *ring = context;
	const struct memsc_entry *entry = memsc_entry_at(ring, slot);
	unsigned int flags = ring->calls[slot].flags;

	if (memsc_likely(flags == plain && memsc_entry_state(entry) == MEMSC_DONE)) {
		ring->calls[slot].flags = MEMSC_CALL_UNORDERED;
		memsc_make_ready(ring, (int)slot, entry->result);
		ring->unordered--;
	} else if ((flags & plain) == plain) {
		complete_slowly(ring, (int)slot);
	}
}

bool memsc_complete(struct memsc_ring *ring)
{
	bool progress;

	if (ring->fallback)
		memsc_fallback_catch_up(ring->fallback);
	progress = complete_ordered(ring);
	if (memsc_unlikely(ring->wake_slot != MEMSC_NO_SLOT))
		progress |= memsc_wake_take(ring);
	if (ring->unordered)
		progress |= memsc_queue_take_done(&ring->queue, memsc_complete_unordered, ring);
	return progress;
}
