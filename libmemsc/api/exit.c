// SPDX-License-Identifier: MIT
/* A thread that ends, or calls exit(), first finishes its ordered calls, as stdio does its streams. */
#include "clock.h"
#include "fallback/fallback.h"
#include "fallback/probe.h"
#include "ring.h"

/* For a call that depends on another party, such as a write to a pipe whose reader is behind. */
#define GRACE_NS MEMSC_SECOND
/* After this, a call has had its chance to end at once. */
#define MOMENT_NS 1000000

/* How much longer to wait for a call that has been next in line for a moment. */
static int64_t patience_with(const struct memsc_entry *entry)
{
	unsigned int traits = memsc_traits(entry->nr);
	const long *args = (const long *)entry->args;

	if (traits & MEMSC_T_OPENS)
		return memsc_has_peer(memsc_file_to_open(entry->nr, args)) ? GRACE_NS :
									     MEMSC_FOREVER;
	if ((traits & MEMSC_T_WAITS) || entry->nr == __NR_splice)
		return GRACE_NS;
	if (!(traits & (MEMSC_T_IN | MEMSC_T_OUT)) || !memsc_has_peer(memsc_file_of(args[0])))
		return MEMSC_FOREVER;
	/* Nobody is left to use what a read would bring. */
	return (traits & MEMSC_T_IN) && memsc_file_would_wait(args[0], false) ? MOMENT_NS :
										GRACE_NS;
}

static int first_pending(const struct memsc_ring *ring)
{
	for (int slot = ring->oldest; slot != ring->tail[MEMSC_ORDERED];
	     slot = ring->calls[slot].next)
		if (memsc_pending(&ring->calls[slot]))
			return slot;
	return MEMSC_NO_SLOT;
}

/* Returns when no ordered call is pending, or the next one waits for a peer. */
void memsc_finish_ordered(struct memsc_ring *ring)
{
	if (ring->fallback && memsc_fallback_entered(ring->fallback))
		return;
	for (int slot; (slot = first_pending(ring)) != MEMSC_NO_SLOT;)
		if (memsc_await(ring, slot, MOMENT_NS) &&
		    memsc_await(ring, slot, patience_with(&ring->client.entries[slot])))
			return;
}
