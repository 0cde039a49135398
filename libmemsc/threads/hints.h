/* SPDX-License-Identifier: MIT */
/*
 * What is known of each descriptor, so that a call that need not wait can trap instead of parking.
 * A wrong hint is slow but safe: the trap is the program's own call, and if it blocks, the monitor
 * gives the run queue to another carrier. So carriers share the hints without a lock, and act on
 * them only while has_reserve_carrier() holds.
 */
#ifndef MEMSC_HINTS_H
#define MEMSC_HINTS_H

#include "calls.h"
#include "scheduler.h"

#define HINTS 65536
/* Each write uses up whole units of room, since it may need a packet of its own. */
#define ROOM_UNIT 256
/* Longer writes would need a poll too often. */
#define SMALL_WRITE 1024

/* A cache line each, since neighbouring descriptors are used on different carriers. */
struct hint {
	_Alignas(64) unsigned int readable; /* bytes that are waiting for @reader */
	int reader; /* the id of the only fiber that has read, or 0, or NO_READER */
	unsigned char room; /* units that can be written without waiting */
	unsigned char misses; /* times in a row that FIONREAD has found no bytes */
	unsigned char reads_to_skip; /* before FIONREAD is tried again */
	unsigned char traps; /* calls to trap, because the ring does not take the file */
};

memsc_hidden bool memsc_hints_init(void);
/* Notes what a transparent call, once made, says about its descriptor. */
memsc_hidden void memsc_hints_learn(const struct memsc_syscall *call, long result);
/* Has the descriptor's next calls trap. */
memsc_hidden void memsc_hints_avoid_ring(long fd);
/* Asks the kernel about the call's file, if that may pay, and then does as hints_take(). */
memsc_hidden bool memsc_hints_refresh(const struct memsc_fiber *self,
				      const struct memsc_syscall *call);
/* Forgets the bytes or the room that a call with these @traits may use up. */
memsc_hidden void memsc_hints_invalidate(const struct memsc_fiber *self, long fd,
					 unsigned int traits);

/* Polls the file for the direction of a call with these @traits. */
memsc_hidden bool memsc_is_ready(long fd, unsigned int traits);

static inline struct hint *hint_for(long fd)
{
	return &memsc_scheduler.hints[(unsigned int)fd % HINTS];
}

static inline bool is_plain_read(const struct memsc_syscall *call)
{
	return call->nr == __NR_read || (call->nr == __NR_recvfrom && !(int)call->args[3]);
}

static inline bool is_small_write(const struct memsc_syscall *call)
{
	return (call->nr == __NR_write || call->nr == __NR_sendto) &&
	       (unsigned long)call->args[2] - 1 < SMALL_WRITE;
}

/* True if the call is known not to wait. It has then been given its bytes or its room. */
static inline bool hints_take(const struct memsc_fiber *self, const struct memsc_syscall *call)
{
	struct hint *hint = hint_for(call->args[0]);
	unsigned long size = call->args[2];

	if (is_plain_read(call)) {
		unsigned int readable = read_once(hint->readable);

		if (!readable || read_once(hint->reader) != self->tid)
			return false;
		write_once(hint->readable, readable > size ? readable - size : 0);
		return true;
	}
	if (is_small_write(call)) {
		unsigned int room = read_once(hint->room), units = (size - 1) / ROOM_UNIT + 1;

		if (room < units)
			return false;
		write_once(hint->room, room - units);
		return true;
	}
	return false;
}

#endif
