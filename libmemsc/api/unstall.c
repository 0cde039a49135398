// SPDX-License-Identifier: MIT
#include "unstall.h"

#include "calls.h"
#include "patience.h"
#include "progress.h"
#include "slots.h"
#include "stall.h"

/* The call may wait for a thread that needs the lock of all rings. */
static enum memsc_made make(struct memsc_ring *ring, struct memsc_entry *entry, int64_t patience)
{
	enum memsc_made made;

	pthread_mutex_unlock(&memsc_all_rings()->lock);
	made = memsc_stall_make(ring, entry, patience);
	pthread_mutex_lock(&memsc_all_rings()->lock);
	return made;
}

static racy void unstall_ordered(struct memsc_ring *ring)
{
	enum memsc_made made = MEMSC_MADE_WHOLE;
	long target = ring->drains.ordered.target;
	struct memsc_entry *entry;
	struct memsc_next next;
	long ended = memsc_ordered_progress(ring, target, &next);

	if (!next.stalled || next.slot == MEMSC_NO_SLOT || ended >= target ||
	    !memsc_has_owners_rights(ring))
		return;
	entry = memsc_entry_at(ring, next.slot);
	while (ended++ < target && made != MEMSC_MADE_NOTHING) {
		bool wanted = !load(entry->cancel);

		if (wanted && made == MEMSC_MADE_WHOLE)
			made = memsc_has_posters_keys(ring, entry) ?
				       make(ring, entry,
					    memsc_patience(entry, ended == target, true)) :
				       MEMSC_MADE_NOTHING;
		/* The calls behind a part of a write would leave a hole in the data. */
		if (wanted && made == MEMSC_MADE_PART)
			memsc_stall_give_up(ring, entry);
		entry = memsc_entry_at(ring, entry->next);
		if (load(entry->state) != MEMSC_POSTED)
			break;
	}
	ring->drains.ordered.target = made == MEMSC_MADE_WHOLE ? target : MEMSC_GIVEN_UP;
}

static bool may_make(const struct memsc_ring *ring, const struct memsc_next *next)
{
	return next->stalled && memsc_has_posters_keys(ring, &next->entry);
}

/* Cancels the rest of the line too, which would leave a hole in the data. */
static void give_up_line(struct memsc_ring *ring, struct memsc_next *next)
{
	memsc_stall_give_up(ring, memsc_entry_at(ring, next->slot));
	while (memsc_line_advance(ring, ring->drains.serial.target, next))
		memsc_forbid(ring, next->slot);
}

/*
 * Gives a line its turn, in which a transfer waits only a moment for its peer. Any progress renews
 * the @deadline that the lines share. True if the line needs another turn.
 */
static bool take_turn(struct memsc_ring *ring, struct memsc_next *next, __u64 *deadline)
{
	struct memsc_entry *entry;
	enum memsc_made made;
	int64_t patience;

	do {
		bool brief = memsc_now() >= *deadline ||
			     (memsc_traits(next->entry.nr) & (MEMSC_T_IN | MEMSC_T_OUT));

		entry = memsc_entry_at(ring, next->slot);
		patience = memsc_patience(entry, next->last, true);
		made = make(ring, entry, brief && patience == GRACE_NS ? MOMENT_NS : patience);
		if (made != MEMSC_MADE_NOTHING)
			*deadline = memsc_deadline(GRACE_NS);
	} while (made == MEMSC_MADE_WHOLE &&
		 memsc_line_advance(ring, ring->drains.serial.target, next) &&
		 may_make(ring, next));

	/* An idle read or poll stays pending, for an exec that fails. */
	if (made == MEMSC_MADE_WHOLE || (patience == MOMENT_NS && !memsc_stall_has_begun(entry)))
		return false;
	if (memsc_now() < *deadline)
		return true;
	give_up_line(ring, next);
	return false;
}

/* The lines take turns, so that a stuck peer costs the others nothing. */
static racy void unstall_lines(struct memsc_ring *ring)
{
	__u64 deadline = memsc_deadline(GRACE_NS);
	bool allowed = false, again;
	struct memsc_next next;

	do {
		again = false;
		memsc_for_each_record(slot, ring) {
			if (!memsc_line_begin(ring, slot, ring->drains.serial.target, &next) ||
			    !may_make(ring, &next))
				continue;
			if (!allowed && !memsc_has_owners_rights(ring))
				return;
			allowed = true;
			again |= take_turn(ring, &next, &deadline);
		}
	} while (again);
}

racy void memsc_unstall(struct memsc_ring *ring)
{
	if (pthread_mutex_trylock(&ring->stall.lock))
		return;
	unstall_ordered(ring);
	if (ring->drains.serial.target != MEMSC_GIVEN_UP && load(ring->serial_calls))
		unstall_lines(ring);
	pthread_mutex_unlock(&ring->stall.lock);
}
