// SPDX-License-Identifier: MIT
#include "orphans.h"

#include <fcntl.h>

#include "calls.h"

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
	memsc_for_each_step(step, ring, slot) {
		const struct memsc_entry *entry = memsc_entry_at(ring, step);

		if (entry->nr == __NR_close && (entry->flags & MEMSC_ENTRY_REF(0)) &&
		    entry->args[0] == index && has_run(entry))
			return true;
	}
	return false;
}

void memsc_close_orphans(const struct memsc_ring *ring, int slot)
{
	const struct memsc_call *call = &ring->calls[slot];
	unsigned int index = 0;

	memsc_for_each_step(step, ring, slot) {
		const struct memsc_entry *entry = memsc_entry_at(ring, step);
		long fd = has_run(entry) ? entry->result : -1;

		/* Stepping over a bounced ordered call overwrites the result in its entry. */
		if (!(call->flags & MEMSC_CALL_COMPOUND))
			fd = call->result;
		if (fd >= 0 && makes_descriptor(entry) && !ring->calls[step].out &&
		    !closed_by_chain(ring, slot, index))
			memsc_trap(__NR_close, fd);
		index++;
	}
}
