// SPDX-License-Identifier: MIT
/* The public functions on a ring's pool of buffers. */
#include <limits.h>
#include <stdlib.h>

#include "fallback/shot.h"
#include "multishot.h"

_Static_assert(MEMSC_MAX_BUFFERS == MEMSC_POOL_BUFFERS, "each buffer has a bit");

int memsc_ring_set_buffers(struct memsc_ring *ring, void *memory, size_t size, unsigned int count)
{
	int saved_errno = errno, error = memsc_check(ring);

	if (error || ring->buffers)
		return error ?: -EEXIST;
	if (!memory || !size || size > INT_MAX || !count || count > MEMSC_MAX_BUFFERS)
		return -EINVAL;
	ring->buffers = malloc(sizeof(*ring->buffers));
	errno = saved_errno;
	if (!ring->buffers)
		return -ENOMEM;
	*ring->buffers = (struct memsc_buffers){ .memory = memory, .size = size, .count = count };
	while (count)
		memsc_free_buffer(ring->queue.client.control->buffers, --count);
	return 0;
}

void *memsc_ring_buffer(struct memsc_ring *ring, memsc_idx idx)
{
	int slot = memsc_check(ring) ? MEMSC_NO_SLOT : memsc_slot_of(ring, idx);
	const struct memsc_call *call = slot == MEMSC_NO_SLOT ? NULL : &ring->calls[slot];

	if (!call || !(call->flags & MEMSC_CALL_MULTISHOT) || !call->multishot.has_collected)
		return NULL;
	return ring->buffers->memory + call->multishot.collected * ring->buffers->size;
}

int memsc_ring_release_buffer(struct memsc_ring *ring, void *buffer)
{
	int error = memsc_check(ring) ?: ring->buffers ? 0 : -EINVAL;
	struct memsc_buffers *pool = error ? NULL : ring->buffers;
	size_t offset, index;

	if (error)
		return error;
	offset = (uintptr_t)buffer - (uintptr_t)pool->memory;
	index = offset / pool->size;
	if (index >= pool->count || offset % pool->size ||
	    !(pool->lent[index / 64] >> (index % 64) & 1))
		return -EINVAL;
	pool->lent[index / 64] &= ~(1ULL << (index % 64));
	pool->out--;
	memsc_free_buffer(ring->queue.client.control->buffers, index);
	if (pool->starved.first)
		memsc_multishot_feed(ring);
	return 0;
}
