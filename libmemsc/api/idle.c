// SPDX-License-Identifier: MIT
#include "idle.h"

#include "complete.h"
#include "notify.h"
#include "sparse.h"
#include "submit.h"

/* With this many serial calls in flight for each core, none runs dry while the owner makes one. */
#define BACKLOG 4

static bool workers_are_behind(const struct memsc_ring *ring)
{
	return ring->serial_calls >=
	       BACKLOG * __atomic_load_n(&ring->queue.client.control->cores, __ATOMIC_RELAXED);
}

bool memsc_idle_try(struct memsc_ring *ring, int sysno, long args[6], long *result)
{
	if (ring->backend != MEMSC_BACKEND_KMOD || !workers_are_behind(ring) ||
	    !ring->spare_sends || ring->backend_named || (ring->flags & MEMSC_SPIN))
		return false;
	/* The workers must not run out of calls while the owner is busy with a row of these. */
	memsc_submit_prepared(ring);
	memsc_complete(ring);
	memsc_notify_ready(ring);
	if (!workers_are_behind(ring))
		return false;
	ring->spare_sends--;
	return memsc_make_in_owner(sysno, args, result);
}
