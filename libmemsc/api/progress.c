// SPDX-License-Identifier: MIT
#include "progress.h"

#include "fallback/fallback.h"

static racy bool has_ended(const struct memsc_entry *entry, unsigned int state)
{
	return load(entry->cancel) ||
	       (state != MEMSC_POSTED && state != MEMSC_BOUNCED && state != MEMSC_ADOPTED);
}

static racy bool is_watched(const struct memsc_ring *ring)
{
	return !(load(ring->queue.client.control->needs) & MEMSC_NEED_ENTER);
}

racy long memsc_ordered_progress(const struct memsc_ring *ring, long target,
				 struct memsc_next *next)
{
	long posted = load(ring->posted_ordered), slots = load(ring->queue.client.slots), left = 0;
	int oldest = load(ring->oldest), slot = oldest;
	/* Read before the walk: an adopted call that ends meanwhile must not pass for a stalled one. */
	unsigned int first_state = load(memsc_entry_at(ring, oldest)->state);

	*next = (struct memsc_next){ .slot = MEMSC_NO_SLOT };
	for (long n = slots; n && slot != (int)load(ring->queue.tail[MEMSC_ORDERED]); n--) {
		const struct memsc_entry *entry = memsc_entry_at(ring, slot);
		unsigned int state = load(entry->state);

		next->stalled |= !left && state == MEMSC_BOUNCED;
		if (left) {
			left++;
		} else if (!has_ended(entry, state)) {
			next->slot = slot;
			next->entry = *entry;
			left = 1;
		}
		slot = load(entry->next);
	}
	if (load(ring->stall.adopted)) {
		next->stalled = first_state != MEMSC_BOUNCED && first_state != MEMSC_ADOPTED;
		next->in_fallback = true;
	}
	if (oldest != load(ring->oldest) || posted != load(ring->posted_ordered)) {
		next->slot = MEMSC_NO_SLOT;
		return posted - slots;
	}
	next->last = posted - left + 1 == target;
	next->unsubmitted = left <= load(ring->unsubmitted_ordered);
	next->needs_no_owner = is_watched(ring);
	return posted - left;
}

/* A serial call's record and state, as they were at about one moment. */
struct serial_call {
	struct memsc_serial_links links;
	unsigned int flags, state;
	bool ended;
};

/* False if @slot has no serial call that counts. */
static racy bool read_serial(const struct memsc_ring *ring, int slot, memsc_idx limit,
			     struct serial_call *copy)
{
	const struct memsc_entry *entry = memsc_entry_at(ring, slot);
	const struct memsc_call *call = &ring->calls[slot];
	memsc_idx handle;

	/* Pairs with memsc_serial_add(), so that the links are valid. */
	copy->flags = load(call->flags);
	if (!(copy->flags & MEMSC_CALL_SERIAL))
		return false;
	__atomic_load(&call->serial, &copy->links, __ATOMIC_ACQUIRE);
	copy->state = load(entry->state);
	copy->ended = has_ended(entry, copy->state);
	/* Read last: if the slot has been used again meanwhile, it has a later handle or none. */
	handle = load(call->handle);
	return handle ? handle < limit : copy->ended;
}

racy long memsc_serial_left(const struct memsc_ring *ring, memsc_idx limit)
{
	struct serial_call call;
	long left = 0;

	if (!load(ring->serial_calls))
		return 0;
	memsc_for_each_slot(slot, ring)
		left += read_serial(ring, slot, limit, &call) && !call.ended;
	return left;
}

/* Skips the calls from @slot on that have ended. @before is the slot ahead of it in the line, if any. */
static racy bool find_next(const struct memsc_ring *ring, int before, int slot, memsc_idx limit,
			   struct memsc_next *next)
{
	struct serial_call call;

	for (;; before = slot, slot = (int)call.links.after - 1) {
		/* The link back shows that the link here was read from the same line. */
		if (slot < 0 || slot >= (int)load(ring->queue.client.slots) ||
		    !read_serial(ring, slot, limit, &call) ||
		    (call.links.before && (int)call.links.before - 1 != before))
			return false;
		if (!call.ended)
			break;
	}
	*next = (struct memsc_next){
		.slot = slot,
		.entry = *memsc_entry_at(ring, slot),
		.last = !call.links.after,
		.stalled = call.state == MEMSC_BOUNCED && !(call.flags & MEMSC_CALL_ADOPTED),
		.unsubmitted = load(ring->unsubmitted),
		.needs_no_owner = is_watched(ring) || load(ring->queue.client.control->taken) >=
							      load(ring->queue.posted),
		.in_fallback = call.flags & MEMSC_CALL_ADOPTED,
	};
	return true;
}

bool memsc_line_begin(const struct memsc_ring *ring, int slot, memsc_idx limit,
		      struct memsc_next *next)
{
	return find_next(ring, MEMSC_NO_SLOT, slot, limit, next);
}

bool memsc_line_advance(const struct memsc_ring *ring, memsc_idx limit, struct memsc_next *next)
{
	struct serial_call call;

	return read_serial(ring, next->slot, limit, &call) &&
	       find_next(ring, next->slot, (int)call.links.after - 1, limit, next);
}
