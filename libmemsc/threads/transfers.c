// SPDX-License-Identifier: MIT
/* Decides whether a fiber posts a transparent call or traps, and acts on the outcome. */
#include <fcntl.h>

#include "hints.h"
#include "parking.h"
#include "pending.h"
#include "posting.h"
#include "spinlocks.h"
#include "waits.h"

/* A carrier that has run this many fibers without a pause is the bottleneck. */
#define BUSY_RUNS 256

/*
 * Whether to post a call even if it would end at once. A worker is worth its delay only if another
 * fiber can run meanwhile. A transfer costs it more than a trap costs the carrier, so it gets those
 * only while the carrier is the bottleneck.
 */
static bool suits_worker(const struct runqueue *rq, bool is_transfer)
{
	return memsc_scheduler.settings.always ||
	       (read_once(rq->count) && (!is_transfer || read_once(rq->since_idle) > BUSY_RUNS));
}

/* Returns 0, or why the call is better trapped. */
static unsigned int reason_to_trap(const struct memsc_fiber *self, const struct memsc_syscall *call,
				   unsigned int traits)
{
	struct hint *hint = hint_for(call->args[0]);
	unsigned char traps = traits & MEMSC_T_FD0 ? read_once(hint->traps) : 0;
	bool may_wait = memsc_may_wait(traits, call->args), batches = memsc_scheduler.batches;

	/* Any trap could block, and this may be the last carrier that has not. */
	if (may_wait && !has_reserve_carrier())
		return 0;
	if (may_hold_spin_lock(self) && (!may_wait || memsc_is_ready(call->args[0], traits)))
		return MEMSC_TRAP_ALONE;
	if (traps) {
		write_once(hint->traps, traps - 1);
		return batches ? MEMSC_BOUNCE_CROWDED : MEMSC_BOUNCE_FILE;
	}
	if (!batches && suits_worker(self->home, may_wait))
		return 0;
	if (may_wait && (may_hold_spin_lock(self) || !memsc_hints_refresh(self, call)))
		return 0;
	return trap_outcome();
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
	memsc_hints_invalidate(self, call->args[0], traits);
	reason = reason_to_trap(self, call, traits);
	/* Canceling a posted connect() aborts the connection. After a signal it must go on. */
	if (!reason && call->nr == __NR_connect)
		reason = MEMSC_BOUNCE_WOULD_BLOCK;
	if (reason)
		return trap(self, wait, reason);

	state = memsc_ring_call(self, call->nr, call->args, MEMSC_NEVER);
	if (memsc_unlikely(state == MEMSC_BOUNCED)) {
		if (self->call_result == MEMSC_BOUNCE_FILE && (traits & MEMSC_T_FD0) &&
		    !(traits & MEMSC_T_PATH1))
			memsc_hints_avoid_ring(call->args[0]);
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
	count_call(call->nr, ring_outcome());
	return self->call_result;
}
