// SPDX-License-Identifier: MIT
#include "bounce.h"

#include "backend.h"
#include "clock.h"
#include "fallback/fallback.h"
#include "slots.h"
#include "stall.h"
#include "unreachable.h"

void memsc_step_over(struct memsc_ring *ring, int slot)
{
	int error;

	memsc_stall_lock(ring);
	memsc_forbid(ring, slot);
	memsc_queue_post(&ring->queue, MEMSC_ORDERED, slot);
	ring->stall.adopted = false;
	memsc_stall_unlock(ring);
	/* With no call behind it, the next post will wake a worker soon enough. */
	if (slot == ring->newest[MEMSC_ORDERED] || !memsc_queue_submit(&ring->queue))
		return;
	error = memsc_backend_doorbell(ring);
	if (error)
		memsc_unreachable_ordered(ring, error);
}

/* Ends every step that has not run: the first with @error, the rest as cancelled. */
static void fail(struct memsc_ring *ring, int slot, int error)
{
	memsc_for_each_step(step, ring, slot) {
		struct memsc_entry *entry = memsc_entry_at(ring, step);

		if (memsc_entry_state(entry) == MEMSC_BOUNCED) {
			entry->result = error;
			__atomic_store_n(&entry->state, MEMSC_DONE, __ATOMIC_RELAXED);
			error = -ECANCELED;
		}
	}
}

bool memsc_take_bounce(struct memsc_ring *ring, int slot)
{
	struct memsc_call *call = &ring->calls[slot];
	bool ordered = !(call->flags & MEMSC_CALL_UNORDERED), can_stall = memsc_can_stall(call);
	unsigned long reason;

	if (can_stall)
		memsc_stall_lock(ring);
	if (ordered)
		ring->stall.adopted = true;
	if (!(call->flags & MEMSC_CALL_READY))
		call->flags |= MEMSC_CALL_ADOPTED;
	if (can_stall)
		memsc_stall_unlock(ring);
	if (call->flags & MEMSC_CALL_READY) {
		fail(ring, slot, -ECANCELED);
		return false;
	}
	reason = memsc_first_bounced(ring, slot)->result;
	ring->counters.bounced[reason < MEMSC_BOUNCE_REASONS ? reason : 0]++;
	ring->adopted++;
	if (!ring->fallback) {
		ring->fallback = memsc_fallback_create(&ring->queue.client, MEMSC_FALLBACK_BOUNCES);
		if (ring->fallback)
			memsc_fallback_set_eventfd(ring->fallback, ring->eventfd, ring->epoll);
	}
	if (ring->fallback)
		memsc_fallback_adopt(ring->fallback, slot, ordered,
				     can_stall || (call->flags & MEMSC_CALL_SHOT) ? MEMSC_NEVER :
										    call->deadline);
	else
		fail(ring, slot, -ENOMEM);
	return true;
}
