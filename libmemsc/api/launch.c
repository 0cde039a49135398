// SPDX-License-Identifier: MIT
#include "launch.h"

unsigned long memsc_blocks_used;

int memsc_make_room(struct memsc_ring *ring, unsigned int steps)
{
	if (ring->room < steps)
		return -EAGAIN;
	if (memsc_queue_free_count(&ring->queue) < steps)
		memsc_catch_up(ring);
	if (memsc_queue_free_count(&ring->queue) >= steps)
		return 0;
	/* Cancelled calls that wait behind a blocked one have taken the spare slots. */
	if (ring->queue.client.slots + MEMSC_SPARE_SLOTS > MEMSC_MAX_SLOTS)
		return -EAGAIN;
	return memsc_slots_grow(ring, ring->queue.client.slots + MEMSC_SPARE_SLOTS);
}
