// SPDX-License-Identifier: MIT
#include "hints.h"

#include <asm/ioctls.h>
#include <fcntl.h>
#include <poll.h>

/* A file that polls as writable has room for a page: a pipe a free buffer, a socket a third of all. */
#define ROOM_AFTER_POLL (4096 / ROOM_UNIT)
#define MOST_TRAPS 255
#define MOST_MISSES 4
/* No fiber may count on the bytes: several read the file, or its reads may wait for a disk. */
#define NO_READER (-1)

bool memsc_hints_init(void)
{
	memsc_scheduler.hints = reserve_memory(HINTS * sizeof(struct hint));
	return memsc_scheduler.hints;
}

void memsc_hints_avoid_ring(long fd)
{
	write_once(hint_for(fd)->traps, MOST_TRAPS);
}

void memsc_hints_learn(const struct memsc_syscall *call, long result)
{
	if (call->nr == __NR_close) {
		*hint_for(call->args[0]) = (struct hint){ 0 };
	} else if (call->nr == __NR_fcntl && (int)call->args[1] == F_SETFL) {
		write_once(hint_for(call->args[0])->traps, 0);
	} else if ((memsc_traits(call->nr) & MEMSC_T_OPENS) && result >= 0) {
		write_once(hint_for(result)->reader, NO_READER);
		if (memsc_scheduler.batches)
			memsc_hints_avoid_ring(result);
	}
}

bool memsc_is_ready(long fd, unsigned int traits)
{
	struct pollfd file = { .fd = (int)fd, .events = traits & MEMSC_T_IN ? POLLIN : POLLOUT };

	return memsc_poll_now(&file) > 0;
}

/* Records that the fiber reads the file. False if it is not the only one. */
static bool is_only_reader(const struct memsc_fiber *self, struct hint *hint)
{
	int reader = read_once(hint->reader);

	if (reader != self->tid && reader != NO_READER)
		write_once(hint->reader, reader ? NO_READER : self->tid);
	return !reader || reader == self->tid;
}

static void ask_for_bytes(long fd, struct hint *hint)
{
	unsigned int skip = read_once(hint->reads_to_skip), misses = read_once(hint->misses);
	int bytes = 0;

	if (skip) {
		write_once(hint->reads_to_skip, skip - 1);
	} else if (!memsc_trap(__NR_ioctl, fd, FIONREAD, &bytes) && bytes > 0) {
		write_once(hint->readable, bytes);
		write_once(hint->misses, 0);
	} else {
		write_once(hint->reads_to_skip, (1 << misses) - 1);
		write_once(hint->misses, misses + (misses < MOST_MISSES));
	}
}

bool memsc_hints_refresh(const struct memsc_fiber *self, const struct memsc_syscall *call)
{
	struct hint *hint = hint_for(call->args[0]);

	if (is_plain_read(call) && is_only_reader(self, hint))
		ask_for_bytes(call->args[0], hint);
	else if (is_small_write(call))
		write_once(hint->room,
			   memsc_is_ready(call->args[0], MEMSC_T_OUT) ? ROOM_AFTER_POLL : 0);
	return hints_take(self, call);
}

void memsc_hints_invalidate(const struct memsc_fiber *self, long fd, unsigned int traits)
{
	struct hint *hint = hint_for(fd);

	if (traits & MEMSC_T_OUT)
		write_once(hint->room, 0);
	if ((traits & MEMSC_T_IN) && is_only_reader(self, hint))
		write_once(hint->readable, 0);
}
