// SPDX-License-Identifier: GPL-2.0
#include "cancel.h"

#include "stream/ordered.h"
#include "stream/table.h"

/* Returns an enum memsc_cancel_status, or -errno. */
int memsc_cancel(struct memsc_kring *ring, unsigned int slot)
{
	struct memsc_entry *entry = memsc_ring_entry(ring, slot);
	bool running;

	if (!entry)
		return -EINVAL;
	if (!memsc_entry_posted(entry))
		return MEMSC_CANCEL_ENDED;

	memsc_ordered_await_head(ring);
	/* Both streams read this after making the entry visible to the two calls below. */
	WRITE_ONCE(entry->cancel, 1);
	running = memsc_table_cancel(ring, slot) || memsc_ordered_interrupt(ring, entry);
	if (!running)
		memsc_ordered_dismiss(ring, 0);

	if (!memsc_entry_posted(entry))
		return MEMSC_CANCEL_ENDED;
	/* A worker may have claimed the stream in between. It will find the entry canceled. */
	running = running || READ_ONCE(ring->ordered.head) == entry;
	return running ? MEMSC_CANCEL_RUNNING : MEMSC_CANCEL_QUEUED;
}
