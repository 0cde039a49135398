// SPDX-License-Identifier: MIT
#include "submit.h"

#include "backend.h"
#include "sparse.h"
#include "unreachable.h"

memsc_idx memsc_submit_to_cold(struct memsc_ring *ring, memsc_idx handle)
{
	int error;

	if (!memsc_client_announce(&ring->queue.client))
		return handle;
	error = memsc_backend_doorbell(ring);
	memsc_sparse_note_doorbell(ring);
	if (error) {
		memsc_complete(ring);
		memsc_unreachable(ring, error);
	}
	return handle;
}
