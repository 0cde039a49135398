// SPDX-License-Identifier: MIT
#include "cancel.h"

#include "complete.h"
#include "multishot.h"
#include "notify.h"
#include "fallback/fallback.h"
#include "shots.h"
#include "slots.h"
#include "stall.h"
#include "wait.h"
#include "wake.h"

static int interrupt(struct memsc_ring *ring, int slot)
{
	bool in_fallback = ring->backend != MEMSC_BACKEND_KMOD ||
			   (ring->calls[slot].flags & MEMSC_CALL_ADOPTED);
	int status;

	if (!in_fallback && memsc_can_stall(&ring->calls[slot]))
		memsc_stall_settle(ring);
	if (!memsc_pending(&ring->calls[slot]))
		return 0;
	status = in_fallback ? memsc_fallback_cancel(ring->fallback, slot) :
			       memsc_queue_cancel(&ring->queue, slot);
	if (status == MEMSC_CANCEL_QUEUED)
		memsc_write_off(ring, slot, -ECANCELED);
	else if (memsc_serial_follows(&ring->calls[slot]))
		memsc_complete_unordered(ring, slot);
	return status < 0 ? status : 0;
}

/* Ends a call that has no entry with the backend. Returns the slot of the one that has, if any. */
static int stop(struct memsc_ring *ring, int slot)
{
	if (slot == ring->wake_slot)
		memsc_wake_end(ring, -ECANCELED);
	else if (ring->calls[slot].flags & MEMSC_CALL_MULTISHOT)
		slot = memsc_multishot_stop(ring, slot);
	return memsc_pending(&ring->calls[slot]) ? slot : MEMSC_NO_SLOT;
}

int memsc_cancel_begin(struct memsc_ring *ring, int slot)
{
	int posted = stop(ring, slot), error = 0;

	if (posted != MEMSC_NO_SLOT) {
		memsc_forbid(ring, posted);
		error = interrupt(ring, posted);
	}
	if (ring->calls[slot].flags & MEMSC_CALL_MULTISHOT) {
		memsc_shots_leave_file(ring, slot);
		/* The shot may have been a retry, whose buffer another call can now have. */
		memsc_multishot_feed(ring);
	}
	memsc_notify_ready(ring);
	return error;
}

void memsc_cancel_all(struct memsc_ring *ring)
{
	int error = 0;

	if (!ring->pending)
		return;
	memsc_forbid_ordered(ring);
	memsc_for_each_slot(slot, ring) {
		if (stop(ring, slot) != slot)
			continue;
		/* The frame that a step's result points into may be gone. */
		memsc_for_each_step(step, ring, slot)
			ring->calls[step].out = NULL;
		memsc_forbid(ring, slot);
	}
	memsc_for_each_slot(slot, ring)
		if (memsc_pending(&ring->calls[slot]))
			error = interrupt(ring, slot) ?: error;
	/* A submit that fails could move the calls to the trap backend, which would make them. */
	ring->unsubmitted = 0;
	memsc_await(ring, MEMSC_WAIT_ALL, error ? 0 : MEMSC_FOREVER);
}
