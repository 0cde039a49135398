/* SPDX-License-Identifier: MIT */
/*
 * How far a ring's ordered and serial calls have got, as seen by a thread in exit() or an exec. The owner
 * may be posting and collecting meanwhile. Any other thread needs the lock of all rings.
 */
#ifndef MEMSC_API_PROGRESS_H
#define MEMSC_API_PROGRESS_H

#include "ring.h"

/* For fields that the ring's owner may be writing, with plain stores. */
#define racy __attribute__((no_sanitize("thread")))
#define load(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

#define memsc_for_each_record(slot, ring) \
	for (int slot = 0; slot < (int)load((ring)->valid_records); slot++)

/* The first call that has not ended, of the ordered stream or of a line of serial calls. */
struct memsc_next {
	int slot; /* or MEMSC_NO_SLOT */
	struct memsc_entry entry; /* a copy */
	bool last; /* no call that counts waits for it */
	bool stalled; /* see stall.h; certain only under the stall's lock */
	bool unsubmitted;
	bool needs_no_owner; /* unless it is in the fallback, the module is sure to get on with it */
	bool in_fallback;
};

/*
 * Returns how many ordered calls have ever ended; the first @target count. If the owner posts or
 * collects meanwhile, that is only a lower bound, and @next has no slot.
 */
memsc_hidden long memsc_ordered_progress(const struct memsc_ring *ring, long target,
					 struct memsc_next *next);

/* How many serial calls have not ended. Here and below, those with handles below @limit count. */
memsc_hidden long memsc_serial_left(const struct memsc_ring *ring, memsc_idx limit);

/* False unless a line starts in @slot, and has a call that has not ended. */
memsc_hidden bool memsc_line_begin(const struct memsc_ring *ring, int slot, memsc_idx limit,
				   struct memsc_next *next);

/* Moves @next on to the following call that has not ended. False at the end of the line. */
memsc_hidden bool memsc_line_advance(const struct memsc_ring *ring, memsc_idx limit,
				     struct memsc_next *next);

#endif
