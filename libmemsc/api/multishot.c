// SPDX-License-Identifier: MIT
#include "multishot.h"

#include <stdlib.h>
#include <sys/socket.h>

#include "buffers.h"
#include "fallback/fallback.h"
#include "launch.h"
#include "notify.h"
#include "slots.h"

#define PLACES 2

/* The connections that one shot has accepted. */
struct accepted {
	int fds[MEMSC_MAX_ACCEPTED];
	int next, count;
};

/* NULL for a receive. */
static struct accepted *accepted_by(const struct memsc_ring *ring, int slot)
{
	return (struct accepted *)memsc_entry_at(ring, slot)->args[4];
}

/* Prepares a shot. The last one's slot has been kept, and becomes the stream's tail. */
static void shoot(struct memsc_ring *ring, int slot, bool retry)
{
	const struct memsc_entry *entry = memsc_entry_at(ring, slot);
	struct memsc_call *call = &ring->calls[slot], *shot;
	int shot_slot;

	memsc_queue_free(&ring->queue, call->multishot.partner);
	shot_slot = (int)memsc_queue_fill(&ring->queue, MEMSC_UNORDERED, entry->nr,
					  (const long *)entry->args,
					  MEMSC_ENTRY_SHOT | memsc_keys(ring));
	if (retry)
		memsc_entry_at(ring, shot_slot)->args[3] = MSG_DONTWAIT;
	memsc_queue_post(&ring->queue, MEMSC_UNORDERED, shot_slot);

	call->multishot.partner = shot_slot;
	shot = &ring->calls[shot_slot];
	shot->flags = MEMSC_CALL_POSTED | MEMSC_CALL_UNORDERED | MEMSC_CALL_SHOT |
		      (retry ? MEMSC_CALL_RETRY : 0);
	shot->steps = 1;
	shot->multishot.partner = slot;
	memsc_note_unordered(ring, shot_slot);
	ring->unsubmitted = true;
}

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
	shoot(ring, slot, false);
	handle = memsc_admit(ring, slot, PLACES, MEMSC_CALL_MULTISHOT | MEMSC_CALL_UNORDERED);
	return memsc_when_on(ring, MEMSC_LATER) == MEMSC_NOW ? memsc_submit_posted(ring, handle) :
							       handle;
}

memsc_idx memsc_accept_multishot(struct memsc_ring *ring, int fd, int flags)
{
	int saved_errno = errno, error = memsc_check(ring);
	struct accepted *accepted = error ? NULL : calloc(1, sizeof(*accepted));
	memsc_idx handle = error ?: -ENOMEM;

	if (accepted)
		handle = start(ring, __NR_accept4,
			       (long[6]){ fd, 0, 0, flags, (long)accepted, MEMSC_MAX_ACCEPTED });
	if (handle < 0)
		free(accepted);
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

/* Prepares the retries. False if there are none. */
static bool retry_starved(struct memsc_ring *ring)
{
	struct memsc_buffers *pool = ring->buffers;
	bool any = false;

	for (; pool && pool->starved.first && pool->out + pool->retries < pool->count; any = true) {
		int slot = memsc_slot_of_link(ring, memsc_list_pop(&pool->starved));

		ring->calls[slot].flags &= ~MEMSC_CALL_STARVED;
		pool->retries++;
		shoot(ring, slot, true);
	}
	return any;
}

void memsc_multishot_feed(struct memsc_ring *ring)
{
	/* The program may now sleep on the ring's descriptor. */
	if (retry_starved(ring))
		memsc_submit_prepared(ring);
}

void memsc_multishot_leave_file(struct memsc_ring *ring, int slot)
{
	if (ring->fallback)
		memsc_fallback_leave_file(ring->fallback, (int)memsc_entry_at(ring, slot)->args[0]);
}

/* Takes a shot's @result, which is no request for another shot. */
static void take_result(struct memsc_ring *ring, int slot, const struct memsc_entry *shot,
			long result)
{
	struct accepted *accepted = accepted_by(ring, slot);

	if (result <= 0) {
		memsc_multishot_leave_file(ring, slot);
	} else if (accepted) {
		accepted->next = 1;
		accepted->count = (int)result;
		result = accepted->fds[0];
	} else {
		ring->calls[slot].multishot.buffer = shot->args[5];
		ring->buffers->out++;
	}
	memsc_make_ready(ring, slot, result);
}

void memsc_shot_ended(struct memsc_ring *ring, int shot_slot, long result)
{
	const struct memsc_entry *entry = memsc_entry_at(ring, shot_slot);
	struct memsc_call *shot = &ring->calls[shot_slot];
	bool starves = entry->state == MEMSC_CANCELED && entry->result == MEMSC_CANCELED_NO_BUFFER;
	bool retried = shot->flags & MEMSC_CALL_RETRY;
	int slot = shot->multishot.partner;
	struct memsc_call *call = &ring->calls[slot];
	struct memsc_buffers *pool = ring->buffers;

	shot->flags = 0;
	if (retried)
		pool->retries--;
	if (!starves && result != -EAGAIN) {
		take_result(ring, slot, entry, result);
	} else if (call->flags & MEMSC_CALL_STOPPED) {
		take_result(ring, slot, entry, -ECANCELED);
	} else if (starves) {
		/* One that has had its turn keeps its place. */
		call->flags |= MEMSC_CALL_STARVED;
		memsc_list_insert(&pool->starved, &call->link, retried ? NULL : pool->starved.last);
	} else {
		shoot(ring, slot, false);
		ring->reposted = true;
	}
	ring->reposted |= retry_starved(ring);
}

static void end(struct memsc_ring *ring, int slot)
{
	struct memsc_call *call = &ring->calls[slot];

	free(accepted_by(ring, slot));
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
	struct accepted *accepted = accepted_by(ring, slot);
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
		shoot(ring, slot, false);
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
	struct accepted *accepted = accepted_by(ring, slot);

	if (accepted && ring->calls[slot].result >= 0)
		for (int i = accepted->next - 1; i < accepted->count; i++)
			memsc_trap(__NR_close, accepted->fds[i]);
	free(accepted);
}
