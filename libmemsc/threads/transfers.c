// SPDX-License-Identifier: MIT
/* Which transparent calls a fiber posts, and what it makes of their ends. */
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "calls.h"
#include "parking.h"
#include "pending.h"
#include "posting.h"
#include "spinlocks.h"
#include "waits.h"

#define HINTS 4096
#define LONGEST_HINT 255
/*
 * A file that polls as writable has room for a page: a pipe has a free buffer, and a socket a third
 * of its space. Writes use that up in whole units, since each may need a packet of its own.
 */
#define ROOM_UNIT 256
#define ROOM_AFTER_POLL (4096 / ROOM_UNIT)
/* Longer writes would need a poll too often. */
#define SMALL_WRITE 1024

/*
 * What is known of a descriptor. A wrong hint is slow but safe: the trap is the program's own call,
 * and if it blocks, the monitor gives the run queue to another carrier.
 */
struct hint {
	_Alignas(
		64) unsigned char traps; /* calls to trap, because the ring does not take the file */
	unsigned char room; /* units that can be written without waiting */
};

bool memsc_transfers_init(void)
{
	memsc_scheduler.hints = reserve_memory(HINTS * sizeof(struct hint));
	return memsc_scheduler.hints;
}

static struct hint *hint_for(long fd)
{
	return &memsc_scheduler.hints[(unsigned int)fd % HINTS];
}

static void set_hint(long fd, unsigned char traps)
{
	write_once(hint_for(fd)->traps, traps);
	write_once(hint_for(fd)->room, 0);
}

void memsc_transfer_learn(const struct memsc_syscall *call, long result)
{
	if (call->nr == __NR_close || (call->nr == __NR_fcntl && (int)call->args[1] == F_SETFL))
		set_hint(call->args[0], 0);
	else if ((memsc_traits(call->nr) & MEMSC_T_OPENS) && result >= 0 && memsc_scheduler.batches)
		set_hint(result, LONGEST_HINT);
}

static bool may_wait_for_file(unsigned int traits, const long *args)
{
	if (traits & (MEMSC_T_MSG2 | MEMSC_T_MSG3))
		return !(args[traits & MEMSC_T_MSG2 ? 2 : 3] & MSG_DONTWAIT);
	return traits & (MEMSC_T_IN | MEMSC_T_OUT);
}

static bool is_ready(long fd, unsigned int traits)
{
	struct pollfd file = { .fd = (int)fd, .events = traits & MEMSC_T_IN ? POLLIN : POLLOUT };

	return memsc_poll_now(&file) > 0;
}

/* True if the call is a small write that need not wait. One poll serves several of those. */
static bool take_room(const struct memsc_syscall *call, struct hint *hint)
{
	unsigned long size = call->args[2], units = (size + ROOM_UNIT - 1) / ROOM_UNIT;
	unsigned char room = read_once(hint->room);

	if ((call->nr != __NR_write && call->nr != __NR_sendto) || size - 1 >= SMALL_WRITE)
		return false;
	if (room < units) {
		if (!is_ready(call->args[0], MEMSC_T_OUT))
			return false;
		room = ROOM_AFTER_POLL;
	}
	write_once(hint->room, room - units);
	return true;
}

/* Returns 0, or why the call is better trapped. */
static unsigned int reason_to_trap(const struct memsc_fiber *self, const struct memsc_syscall *call,
				   unsigned int traits)
{
	struct hint *hint = hint_for(call->args[0]);
	unsigned char traps = traits & MEMSC_T_FD0 ? read_once(hint->traps) : 0;
	bool may_wait = may_wait_for_file(traits, call->args), batches = memsc_scheduler.batches;

	if (may_hold_spin_lock(self) && (!may_wait || is_ready(call->args[0], traits)))
		return MEMSC_TRAP_ALONE;
	if (traps) {
		write_once(hint->traps, traps - 1);
		return batches ? MEMSC_BOUNCE_CROWDED : MEMSC_BOUNCE_FILE;
	}
	/* A worker is worth its delay only if another fiber can run meanwhile. */
	if (!batches && (memsc_scheduler.settings.always || read_once(self->home->count)))
		return 0;
	if (may_wait && (may_hold_spin_lock(self) || !take_room(call, hint)))
		return 0;
	return batches ? MEMSC_BOUNCE_CROWDED : MEMSC_TRAP_ALONE;
}

static long trap(struct memsc_fiber *self, struct wait *wait, unsigned int reason)
{
	const struct memsc_syscall *call = wait->call;
	int command = (int)call->args[1];

	wait->outcome = reason;
	if (call->nr == __NR_connect || call->nr == __NR_flock ||
	    (call->nr == __NR_fcntl && (command == F_SETLKW || command == F_OFD_SETLKW)))
		return TRAP_BLOCKING;
	self->streak++;
	return TRAP_NOW;
}

long memsc_wait_transfer(struct memsc_fiber *self, struct wait *wait)
{
	const struct memsc_syscall *call = wait->call;
	unsigned int traits = memsc_traits(call->nr);
	unsigned int state, reason;

	/* Before the choice, since the fibers that run meanwhile may fill or drain the file. */
	if (memsc_unlikely(self->streak >= LONGEST_STREAK) && !may_hold_spin_lock(self)) {
		memsc_yield(self);
		return RESTART_ALWAYS;
	}
	reason = reason_to_trap(self, call, traits);
	/* A ring takes back a connection that is canceled, which a signal does not. */
	if (!reason && call->nr == __NR_connect)
		reason = MEMSC_BOUNCE_WOULD_BLOCK;
	if (reason)
		return trap(self, wait, reason);

	if (traits & MEMSC_T_OUT)
		write_once(hint_for(call->args[0])->room, 0);
	state = memsc_ring_call(self, call->nr, call->args, MEMSC_NEVER);
	if (memsc_unlikely(state == MEMSC_BOUNCED)) {
		if (self->call_result == MEMSC_BOUNCE_FILE && (traits & MEMSC_T_FD0) &&
		    !(traits & MEMSC_T_PATH1))
			set_hint(call->args[0], LONGEST_HINT);
		if (self->call_result == MEMSC_BOUNCE_FILE && memsc_scheduler.batches)
			return trap(self, wait, MEMSC_BOUNCE_CROWDED);
		return trap(self, wait, self->call_result);
	}
	if (memsc_unlikely(state == MEMSC_CANCELED)) {
		if (self->call_result == MEMSC_CANCELED_RESTARTABLE)
			return RESTART_IF_ALLOWED;
		return self->call_result == MEMSC_CANCELED_INTERRUPTED ? RESTART_UNLESS_HANDLED :
									 RESTART_ALWAYS;
	}
	if (memsc_unlikely(state == MEMSC_SIGNALLED)) {
		siginfo_t info = {
			.si_code = SI_USER,
			.si_pid = memsc_scheduler.pid,
			.si_uid = memsc_trap(__NR_getuid),
		};

		info.si_signo = self->call_result == -EFBIG ? SIGXFSZ : SIGPIPE;
		memsc_pending_raise(self, &info);
	}
	count_call(ring_outcome());
	return self->call_result;
}
