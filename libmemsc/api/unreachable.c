// SPDX-License-Identifier: MIT
#include "unreachable.h"

#include "backend.h"
#include "notify.h"
#include "fallback/fallback.h"
#include "shots.h"
#include "slots.h"
#include "stall.h"
#include "wake.h"

/* Lists the pending ordered calls in @withdrawn, if it can make sure that they never run. */
static void withdraw_ordered(struct memsc_ring *ring, struct memsc_list *withdrawn)
{
	const struct memsc_client *client = &ring->queue.client;

	if (!memsc_client_unseen(client) || (ring->calls[ring->oldest].flags & MEMSC_CALL_ADOPTED))
		return;
	memsc_forbid_ordered(ring);
	memsc_stall_settle(ring);
	if (!memsc_client_unseen(client))
		return;
	memsc_for_each_ordered(slot, ring)
		if (memsc_pending(&ring->calls[slot]) &&
		    memsc_entry_state(&client->entries[slot]) == MEMSC_POSTED)
			memsc_list_append(withdrawn, &ring->calls[slot].link);
}

/* The same for the unordered calls that no worker has taken. Returns the first slot of those. */
static int withdraw_unordered(struct memsc_ring *ring, struct memsc_list *withdrawn)
{
	const __u64 *taken = &ring->queue.client.control->taken;
	int first = (int)ring->queue.tail[MEMSC_UNORDERED], slot = ring->newest[MEMSC_UNORDERED];

	for (__u64 count = ring->queue.posted; __atomic_load_n(taken, __ATOMIC_SEQ_CST) < count;
	     count--) {
		memsc_forbid(ring, slot);
		if (__atomic_load_n(taken, __ATOMIC_SEQ_CST) >= count)
			break;
		if (memsc_pending(&ring->calls[slot]))
			memsc_list_insert(withdrawn, &ring->calls[slot].link, NULL);
		first = slot;
		slot = ring->calls[slot].previous;
	}
	return first;
}

static void fail(struct memsc_ring *ring, struct memsc_list *withdrawn, int error)
{
	for (struct memsc_link *link; (link = memsc_list_pop(withdrawn));)
		memsc_write_off(ring, memsc_slot_of_link(ring, link), error);
	/* One of them may have been the retry for a free buffer. */
	memsc_retry_starved(ring);
	memsc_notify_ready(ring);
}

void memsc_unreachable_ordered(struct memsc_ring *ring, int error)
{
	struct memsc_list withdrawn = { 0 };

	withdraw_ordered(ring, &withdrawn);
	fail(ring, &withdrawn, error);
}

/* Posts a stream again from @slot on, in new @entries. Written-off calls stay cancelled. */
static void copy_stream(const struct memsc_ring *ring, struct memsc_entry *entries,
			enum memsc_stream_id stream, int slot)
{
	for (; slot != (int)ring->queue.tail[stream]; slot = entries[slot].next) {
		entries[slot] = *memsc_entry_at(ring, slot);
		entries[slot].state = MEMSC_POSTED;
		entries[slot].cancel = !!(ring->calls[slot].flags & MEMSC_CALL_READY);
		entries[slot].deadline = ring->calls[slot].deadline;
		if (memsc_serial_follows(&ring->calls[slot]))
			entries[slot].after = ring->calls[slot].serial.before - 1;
		else
			entries[slot].flags &= ~MEMSC_ENTRY_AFTER;
	}
}

/* Every pending call has been withdrawn, the unordered ones from @first_unordered on. */
static bool leave_module(struct memsc_ring *ring, int first_unordered)
{
	struct memsc_client *old = &ring->queue.client, client;
	struct memsc_fallback *fallback;

	if (memsc_fallback_map_ring(&client, old->slots))
		return false;
	fallback = memsc_fallback_create(&client, MEMSC_FALLBACK_TRAP);
	if (!fallback) {
		memsc_client_destroy(&client);
		return false;
	}
	/* memsc_close_orphans() reads the entries of calls that have ended. */
	memsc_for_each_slot(slot, ring) {
		client.entries[slot] = old->entries[slot];
		if (client.entries[slot].state == MEMSC_POSTED)
			client.entries[slot].state = MEMSC_CANCELED;
	}
	copy_stream(ring, client.entries, MEMSC_ORDERED, ring->oldest);
	copy_stream(ring, client.entries, MEMSC_UNORDERED, first_unordered);
	/* What is left of the module's are written-off calls that a worker has taken. */
	memsc_for_each_slot(slot, ring) {
		if ((ring->calls[slot].flags & MEMSC_CALL_POSTED) &&
		    client.entries[slot].state != MEMSC_POSTED) {
			ring->unordered--;
			memsc_take_back(ring, slot);
		}
	}
	ring->counters = memsc_backend_counters(ring);
	memsc_wake_await_wakers(ring);
	__builtin_memcpy(client.control->buffers, old->control->buffers,
			 sizeof(old->control->buffers));
	client.control->notify = __atomic_exchange_n(&old->control->notify, 0, __ATOMIC_RELAXED);

	pthread_mutex_lock(&memsc_all_rings()->lock);
	memsc_backend_close(ring);
	*old = client;
	pthread_mutex_unlock(&memsc_all_rings()->lock);
	ring->fallback = fallback;
	ring->backend = MEMSC_BACKEND_TRAP;
	ring->may_trap = true;
	memsc_fallback_take_over(fallback, ring->oldest, first_unordered, ring->watched);
	memsc_fallback_set_eventfd(fallback, ring->eventfd, ring->epoll);
	memsc_fallback_enter(fallback);
	return true;
}

void memsc_unreachable(struct memsc_ring *ring, int error)
{
	struct memsc_list withdrawn = { 0 };
	int first_unordered = withdraw_unordered(ring, &withdrawn);
	unsigned int count = 0;

	withdraw_ordered(ring, &withdrawn);
	for (const struct memsc_link *link = withdrawn.first; link; link = link->next)
		count++;
	if (count && (count < ring->pending || !leave_module(ring, first_unordered)))
		fail(ring, &withdrawn, error);
}
