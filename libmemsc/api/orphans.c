// SPDX-License-Identifier: MIT
/* Descriptors that calls have made, and whose numbers the program will never learn. */
#include <fcntl.h>

#include "calls.h"
#include "ring.h"

static bool makes_descriptor(const struct memsc_entry *entry)
{
	int command = (int)entry->args[1];

	if (entry->nr == __NR_fcntl)
		return command == F_DUPFD || command == F_DUPFD_CLOEXEC;
	return memsc_traits(entry->nr) & MEMSC_T_NEWFD;
}

static bool has_run(const struct memsc_entry *entry)
{
	unsigned int state = memsc_entry_state(entry);

	/* A bounced step that the library had to give up on is done, with this result. */
	return (state == MEMSC_DONE || state == MEMSC_SIGNALLED) && entry->result != -ECANCELED;
}

/* Whether the chain in @slot has closed what its step @index made. A close that fails counts. */
static bool closed_by_chain(const struct memsc_ring *ring, int slot, unsigned int index)
{
	for (unsigned int i = ring->calls[slot].steps; i; i--, slot = ring->calls[slot].next) {
		const struct memsc_entry *entry = &ring->client.entries[slot];

		if (entry->nr == __NR_close && (entry->flags & MEMSC_ENTRY_REF(0)) &&
		    entry->args[0] == index && has_run(entry))
			return true;
	}
	return false;
}

/* For a call that is ready. */
void memsc_close_orphans_of(const struct memsc_ring *ring, int slot)
{
	const struct memsc_call *call = &ring->calls[slot];
	int at = slot;

	for (unsigned int i = 0; i < call->steps; i++, at = ring->calls[at].next) {
		const struct memsc_entry *entry = &ring->client.entries[at];
		/* Stepping over a bounced ordered call overwrites the result in its entry. */
		long fd = call->steps == 1 ? call->result : has_run(entry) ? entry->result : -1;

		if (fd >= 0 && makes_descriptor(entry) && !ring->calls[at].out &&
		    !closed_by_chain(ring, slot, i))
			memsc_trap(__NR_close, fd);
	}
}

void memsc_close_orphans(const struct memsc_ring *ring)
{
	for (int slot = 0; slot < (int)ring->client.slots; slot++) {
		const struct memsc_call *call = &ring->calls[slot];

		/* A chain that failed lost its orphans as it became ready. */
		if (call->handle && (call->flags & MEMSC_CALL_READY) && !memsc_failed(call->result))
			memsc_close_orphans_of(ring, slot);
	}
}
