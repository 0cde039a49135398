// SPDX-License-Identifier: MIT
#include "progress.h"

#include "fallback/fallback.h"
#include "stall.h"

static bool has_ended(unsigned int state)
{
	return state != MEMSC_POSTED && state != MEMSC_BOUNCED && state != MEMSC_ADOPTED;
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
		} else if (!load(entry->cancel) && !has_ended(state)) {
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
	next->needs_no_owner = !(load(ring->queue.client.control->needs) & MEMSC_NEED_ENTER);
	return posted - left;
}

/* A serial call's record and state, as they were at about one moment. */
struct serial_call {
	struct memsc_serial_links links;
	memsc_idx handle;
	unsigned int flags;
	bool stalled, ended;
};

/* False if @slot has no serial call that counts. */
static racy bool read_serial(const struct memsc_ring *ring, int slot, memsc_idx limit,
			     struct serial_call *copy)
{
	const struct memsc_entry *entry = memsc_entry_at(ring, slot);
	const struct memsc_call *call = &ring->calls[slot];
	unsigned int state;

	/* Pairs with memsc_serial_add(), so that the links are valid. */
	copy->flags = load(call->flags);
	if (!(copy->flags & MEMSC_CALL_SERIAL))
		return false;
	__atomic_load(&call->serial, &copy->links, __ATOMIC_ACQUIRE);
	state = load(entry->state);
	copy->stalled = state == MEMSC_BOUNCED && !(copy->flags & MEMSC_CALL_ADOPTED);
	/* A cancelled call that is not stalled may still be running. */
	copy->ended = has_ended(state) || (copy->flags & MEMSC_CALL_READY) ||
		      (copy->stalled && load(entry->cancel) && !memsc_stall_has_begun(entry));
	/* Read last: if the slot has been used again meanwhile, it has a later handle or none. */
	copy->handle = load(call->handle);
	return copy->handle ? copy->handle < limit : copy->ended;
}

racy long memsc_serial_left(const struct memsc_ring *ring, memsc_idx limit)
{
	struct serial_call call;
	long left = 0;

	if (!load(ring->serial_calls))
		return 0;
	memsc_for_each_record(slot, ring)
		left += read_serial(ring, slot, limit, &call) && !call.ended;
	return left;
}

/*
 * Returns the slot of the first call from @slot on that has not ended, or MEMSC_NO_SLOT. @before is the
 * slot ahead of that one in the line, if any.
 */
static racy int skip_ended(const struct memsc_ring *ring, int before, int slot, memsc_idx limit,
			   struct serial_call *call)
{
	for (;; before = slot, slot = (int)call->links.after - 1) {
		/* The link back shows that the link here was read from the same line. */
		if ((unsigned int)slot >= load(ring->valid_records) ||
		    !read_serial(ring, slot, limit, call) ||
		    (call->links.before && (int)call->links.before - 1 != before))
			return MEMSC_NO_SLOT;
		if (!call->ended)
			return slot;
	}
}

static racy bool find_next(const struct memsc_ring *ring, int before, int slot, memsc_idx limit,
			   struct memsc_next *next)
{
	struct serial_call call, follower;

	slot = skip_ended(ring, before, slot, limit, &call);
	if (slot == MEMSC_NO_SLOT)
		return false;
	*next = (struct memsc_next){
		.slot = slot,
		.entry = *memsc_entry_at(ring, slot),
		.last = skip_ended(ring, slot, (int)call.links.after - 1, limit, &follower) ==
			MEMSC_NO_SLOT,
		.stalled = call.stalled,
		.unsubmitted = (load(ring->unsubmitted) & MEMSC_PREPARED_SERIAL) &&
			       call.handle >= load(ring->prepared_serial),
		.needs_no_owner = true,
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
