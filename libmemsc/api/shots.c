// SPDX-License-Identifier: MIT
#include "shots.h"

#include <sys/socket.h>

#include "fallback/fallback.h"
#include "slots.h"

/* The last shot's slot has been kept, and becomes the stream's tail. */
void memsc_shoot(struct memsc_ring *ring, int slot, bool retry)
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
	ring->unsubmitted |= MEMSC_PREPARED_ANY;
}

bool memsc_retry_starved(struct memsc_ring *ring)
{
	struct memsc_buffers *pool = ring->buffers;
	bool any = false;

	for (; pool && pool->starved.first && pool->out + pool->retries < pool->count; any = true) {
		int slot = memsc_slot_of_link(ring, memsc_list_pop(&pool->starved));

		ring->calls[slot].flags &= ~MEMSC_CALL_STARVED;
		pool->retries++;
		memsc_shoot(ring, slot, true);
	}
	return any;
}

void memsc_shots_leave_file(struct memsc_ring *ring, int slot)
{
	if (ring->fallback)
		memsc_fallback_leave_file(ring->fallback, (int)memsc_entry_at(ring, slot)->args[0]);
}

/* Takes a shot's @result, which is no request for another shot. */
static void take_result(struct memsc_ring *ring, int slot, const struct memsc_entry *shot,
			long result)
{
	struct memsc_accepted *accepted = memsc_accepted_by(ring, slot);

	if (result <= 0) {
		memsc_shots_leave_file(ring, slot);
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
		memsc_shoot(ring, slot, false);
	}
	memsc_retry_starved(ring);
}
