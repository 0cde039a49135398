// SPDX-License-Identifier: MIT
#include "cancel.h"

#include "notify.h"
#include "fallback/fallback.h"
#include "slots.h"
#include "wait.h"

static int interrupt(struct memsc_ring *ring, int slot)
{
	bool in_fallback = ring->backend != MEMSC_BACKEND_KMOD ||
			   (ring->calls[slot].flags & MEMSC_CALL_ADOPTED);
	int status = in_fallback ? memsc_fallback_cancel(ring->fallback, slot) :
				   memsc_queue_cancel(&ring->queue, slot);

	if (status == MEMSC_CANCEL_QUEUED) {
		memsc_write_off(ring, slot, -ECANCELED);
		memsc_notify_ready(ring);
	}
	return status < 0 ? status : 0;
}

int memsc_cancel_slot(struct memsc_ring *ring, int slot)
{
	if (!memsc_pending(&ring->calls[slot]))
		return 0;
	memsc_forbid(ring, slot);
	return interrupt(ring, slot) ?: memsc_await(ring, slot, MEMSC_FOREVER);
}

void memsc_cancel_all(struct memsc_ring *ring)
{
	int error = 0;

	if (!ring->pending)
		return;
	memsc_forbid_ordered(ring);
	memsc_for_each_slot(slot, ring) {
		if (!memsc_pending(&ring->calls[slot]))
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
	ring->unsubmitted = false;
	memsc_await(ring, MEMSC_WAIT_ALL, error ? 0 : MEMSC_FOREVER);
}
