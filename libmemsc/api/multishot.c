// SPDX-License-Identifier: MIT
#include "multishot.h"

#include <stdlib.h>

#include "launch.h"
#include "shots.h"

#define PLACES 2

static memsc_idx start(struct memsc_ring *ring, int sysno, const long args[6])
{
	int error = memsc_make_room(ring, PLACES), slot;
	struct memsc_entry *entry;
	memsc_idx handle;

	if (error)
		return error;
	slot = (int)memsc_queue_take(&ring->queue);
	entry = memsc_entry_at(ring, slot);
	entry->nr = sysno;
	__builtin_memcpy(entry->args, args, sizeof(entry->args));
	ring->calls[slot].multishot =
		(struct memsc_multishot){ .partner = memsc_queue_take(&ring->queue) };
	memsc_shoot(ring, slot, false);
	handle = memsc_admit(ring, slot, PLACES, MEMSC_CALL_MULTISHOT | MEMSC_CALL_UNORDERED);
	return memsc_end_prepare(ring, handle);
}

memsc_idx memsc_accept_multishot(struct memsc_ring *ring, int fd, int flags)
{
	int saved_errno = errno, error = memsc_check(ring);
	struct memsc_accepted *accepted = error ? NULL : calloc(1, sizeof(*accepted));
	memsc_idx handle = error ?: -ENOMEM;

	if (accepted)
		handle = start(ring, __NR_accept4,
			       (long[6]){ fd, 0, 0, flags, (long)accepted, MEMSC_MAX_ACCEPTED });
	if (handle < 0)
		free(accepted);
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the call's entry holds it, as a number. */
	errno = saved_errno;
	return handle;
}

memsc_idx memsc_recv_multishot(struct memsc_ring *ring, int fd)
{
	int error = memsc_check(ring) ?: ring->buffers ? 0 : -ENOBUFS;

	return error ?:
		       start(ring, __NR_recvfrom,
			     (long[6]){ fd, (long)ring->buffers->memory, (long)ring->buffers->size,
					0, 0, ring->buffers->count });
}

void memsc_multishot_feed(struct memsc_ring *ring)
{
	/* The program may now sleep on the ring's descriptor. */
	if (memsc_retry_starved(ring))
		memsc_submit_prepared(ring);
}

static void end(struct memsc_ring *ring, int slot)
{
	struct memsc_call *call = &ring->calls[slot];

	free(memsc_accepted_by(ring, slot));
	/* A shot that has been written off is no longer the call's. */
	if (call->multishot.partner != slot)
		memsc_queue_free(&ring->queue, call->multishot.partner);
	call->handle = 0;
	call->flags = 0;
	memsc_queue_free(&ring->queue, slot);
	ring->room += PLACES;
}

long memsc_multishot_collect(struct memsc_ring *ring, int slot)
{
	struct memsc_accepted *accepted = memsc_accepted_by(ring, slot);
	struct memsc_call *call = &ring->calls[slot];
	long result = call->result;

	if (result < 0 || (!result && !accepted)) {
		end(ring, slot);
		return result;
	}
	if (!accepted) {
		unsigned int buffer = call->multishot.collected = call->multishot.buffer;

		call->multishot.has_collected = true;
		ring->buffers->lent[buffer / 64] |= 1ULL << (buffer % 64);
	}
	call->flags &= ~MEMSC_CALL_READY;
	ring->pending++;
	if (accepted && accepted->next < accepted->count)
		memsc_make_ready(ring, slot, accepted->fds[accepted->next++]);
	else if (call->flags & MEMSC_CALL_STOPPED)
		memsc_make_ready(ring, slot, -ECANCELED);
	else
		memsc_shoot(ring, slot, false);
	return result;
}

int memsc_multishot_stop(struct memsc_ring *ring, int slot)
{
	struct memsc_call *call = &ring->calls[slot];

	call->flags |= MEMSC_CALL_STOPPED;
	if (call->flags & MEMSC_CALL_STARVED) {
		call->flags &= ~MEMSC_CALL_STARVED;
		memsc_list_remove(&ring->buffers->starved, &call->link);
		memsc_make_ready(ring, slot, -ECANCELED);
	}
	return call->multishot.partner;
}

void memsc_multishot_discard(struct memsc_ring *ring, int slot)
{
	struct memsc_accepted *accepted = memsc_accepted_by(ring, slot);

	if (accepted && ring->calls[slot].result >= 0)
		for (int i = accepted->next - 1; i < accepted->count; i++)
			memsc_trap(__NR_close, accepted->fds[i]);
	free(accepted);
}
