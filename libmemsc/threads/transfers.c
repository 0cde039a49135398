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
 * For each descriptor, the number of calls to trap because one has bounced. A
 * wrong hint is slow but safe: the monitor notices a trap that blocks.
 */
static unsigned char hints[HINTS];

static unsigned char *hint_for(long fd)
{
	return &hints[(unsigned int)fd % HINTS];
}

void memsc_transfer_learn(const struct memsc_syscall *call, long result)
{
	if (call->nr == __NR_close || (call->nr == __NR_fcntl && (int)call->args[1] == F_SETFL))
		write_once(*hint_for(call->args[0]), 0);
	else if ((memsc_traits(call->nr) & MEMSC_T_OPENS) && result >= 0 && memsc_scheduler.batches)
		write_once(*hint_for(result), LONGEST_HINT);
}

static bool may_wait_for_file(unsigned int traits, const long *args)
{
	if (traits & (MEMSC_T_MSG2 | MEMSC_T_MSG3))
		return !(args[traits & MEMSC_T_MSG2 ? 2 : 3] & MSG_DONTWAIT);
	return traits & (MEMSC_T_IN | MEMSC_T_OUT);
}

static bool would_wait(unsigned int traits, const long *args)
{
	struct pollfd file = { .fd = (int)args[0],
			       .events = traits & MEMSC_T_IN ? POLLIN : POLLOUT };

	return may_wait_for_file(traits, args) && !memsc_poll_now(&file);
}

/* Returns 0, or why the call is better trapped. */
static unsigned int reason_to_trap(const struct memsc_fiber *self, unsigned int traits,
				   const long *args)
{
	unsigned char *hint = hint_for(args[0]);
	unsigned char rest = traits & MEMSC_T_FD0 ? read_once(*hint) : 0;

	if (may_hold_spin_lock(self) && !would_wait(traits, args))
		return MEMSC_TRAP_ALONE;
	if (rest) {
		write_once(*hint, rest - 1);
		return memsc_scheduler.batches ? MEMSC_BOUNCE_CROWDED : MEMSC_BOUNCE_FILE;
	}
	if (may_wait_for_file(traits, args))
		return 0;
	if (memsc_scheduler.batches)
		return MEMSC_BOUNCE_CROWDED;
	/* With no other fiber to run meanwhile, a worker only adds delay. */
	return memsc_scheduler.settings.always || read_once(self->home->count) ? 0 :
										 MEMSC_TRAP_ALONE;
}

static long trap(struct memsc_fiber *self, struct wait *wait, unsigned int reason)
{
	const struct memsc_syscall *call = wait->call;
	int command = (int)call->args[1];

	wait->outcome = reason;
	if (call->nr == __NR_connect || call->nr == __NR_flock ||
	    (call->nr == __NR_fcntl && (command == F_SETLKW || command == F_OFD_SETLKW)))
		return TRAP_BLOCKING;
	if (++self->streak > LONGEST_STREAK && !may_hold_spin_lock(self))
		memsc_yield(self);
	return TRAP_NOW;
}

long memsc_wait_transfer(struct memsc_fiber *self, struct wait *wait)
{
	const struct memsc_syscall *call = wait->call;
	unsigned int traits = memsc_traits(call->nr);
	unsigned int state, reason = reason_to_trap(self, traits, call->args);

	/* A ring takes back a connection that is canceled, which a signal does not. */
	if (!reason && call->nr == __NR_connect)
		reason = MEMSC_BOUNCE_WOULD_BLOCK;
	if (reason)
		return trap(self, wait, reason);

	state = memsc_ring_call(self, call->nr, call->args, MEMSC_NEVER);
	if (memsc_unlikely(state == MEMSC_BOUNCED)) {
		if (self->call_result == MEMSC_BOUNCE_FILE && (traits & MEMSC_T_FD0) &&
		    !(traits & MEMSC_T_PATH1))
			write_once(*hint_for(call->args[0]), LONGEST_HINT);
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
