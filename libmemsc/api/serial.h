/* SPDX-License-Identifier: MIT */
/*
 * Serial calls. Those on one descriptor that the backend has form a line, and each one's entry names
 * the one before it. A hash table finds the last of each line.
 */
#ifndef MEMSC_API_SERIAL_H
#define MEMSC_API_SERIAL_H

#include "ring.h"

/* Makes the table. Returns 0 or -errno. */
memsc_hidden int memsc_serial_init(struct memsc_ring *ring);

/* The slot of the last call in the descriptor's line, or MEMSC_NO_SLOT. */
memsc_hidden int memsc_serial_last(struct memsc_ring *ring, int fd);

/* Makes a prepared call serial. @before is from memsc_serial_last(). */
memsc_hidden void memsc_serial_add(struct memsc_ring *ring, int slot, int before);
memsc_hidden void memsc_serial_remove(struct memsc_ring *ring, int slot);

/* These two take any call. */
memsc_inline bool memsc_serial_follows(const struct memsc_call *call)
{
	return (call->flags & MEMSC_CALL_SERIAL) && call->serial.before;
}

memsc_inline int memsc_serial_after(const struct memsc_call *call)
{
	return call->flags & MEMSC_CALL_SERIAL ? (int)call->serial.after - 1 : MEMSC_NO_SLOT;
}

#endif
