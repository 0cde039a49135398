// SPDX-License-Identifier: MIT
#include "inflight.h"

#include <errno.h>

#include "affinity.h"
#include "config.h"
#include "count.h"
#include "gate.h"
#include "policy.h"
#include "retire.h"
#include "rings.h"
#include "wouldblock.h"

#define NAP_NS 100000

static bool posted(const struct memsc_client *ring)
{
	return memsc_entry_state(ring->entries) == MEMSC_POSTED;
}

static void copy_outcome(struct memsc_inflight *call)
{
	const struct memsc_entry *entry = call->thread->ring.entries;

	if (!call->has_entry)
		return;
	call->state = memsc_entry_state(entry);
	call->result = entry->result;
}

/* Whether a signal handler without a stub has run while the thread spun. The module marks that. */
static bool handler_has_run(struct memsc_inflight *call)
{
	const struct memsc_entry *entry = call->thread->ring.entries;
	unsigned int mark = call->has_entry ? __atomic_load_n(&entry->cancel, __ATOMIC_RELAXED) : 0;

	if (mark < MEMSC_HANDLER_RESTARTS)
		return false;
	call->signalled = true;
	call->no_restart = mark == MEMSC_HANDLER_INTERRUPTS;
	return true;
}

/* False if the device is out of reach, or the call has to be canceled. */
static bool sleep_on(struct memsc_inflight *call, unsigned int flags)
{
	const struct memsc_client *ring = &call->thread->ring;

	while (posted(ring)) {
		int error;

		if (handler_has_run(call))
			return false;
		error = memsc_client_enter(ring, MEMSC_ENTER_WAIT_SLOT | flags, 0, 0);
		if (error && error != -EINTR)
			return false;
		/* A handler without a stub has run: a stub would have redirected the thread. */
		if (error && (flags & MEMSC_ENTER_AS_CALL))
			call->no_restart = true;
	}
	return true;
}

/*
 * Without the device, a call can only be kept from starting, or waited out. This polls, since only
 * the device could wake the thread.
 */
static void wait_without_device(struct memsc_inflight *call)
{
	struct memsc_client *ring = &call->thread->ring;

	while (posted(ring)) {
		if (memsc_client_unseen(ring) && posted(ring)) {
			call->state = MEMSC_PREPARING;
			memsc_signal_fence();
			call->has_entry = false;
			memsc_signal_fence();
			memsc_ring_stop(call->thread);
			return;
		}
		if (memsc_gate_enter()) {
			memsc_gate_sleep(NAP_NS);
			memsc_gate_leave();
		} else {
			memsc_client_spin(ring, ring->entries);
		}
	}
}

void memsc_inflight_cancel(struct memsc_inflight *call, bool in_gate)
{
	struct memsc_client *ring = &call->thread->ring;

	if (call->has_entry && posted(ring)) {
		bool inside = in_gate || call->in_gate;
		bool entered = !inside && memsc_gate_enter_with_ring();

		__atomic_store_n(&ring->entries->cancel, 1, __ATOMIC_SEQ_CST);
		/* The signal may have come between posting and announcing. */
		memsc_client_needs_doorbell(ring);
		if (!(inside || entered) || memsc_client_request(ring, MEMSC_IOC_CANCEL, 0) < 0 ||
		    !sleep_on(call, 0))
			wait_without_device(call);
		if (entered)
			memsc_gate_leave();
	}
	copy_outcome(call);
}

/*
 * A signal has found the thread spinning; the module sees to one that finds it asleep. The signal
 * could count as having come before the call, but a program that waits for its EINTR would then
 * hang, and a thread can spin for long on a worker that is held up.
 */
void memsc_inflight_interrupt(struct memsc_inflight *call)
{
	bool never_ran = call->state == MEMSC_BOUNCED || call->state == MEMSC_PREPARING ||
			 (call->state == MEMSC_CANCELED && call->result == MEMSC_CANCELED_EARLY);

	if (never_ran && memsc_would_block(call->nr, call->args)) {
		call->state = MEMSC_CANCELED;
		call->result = MEMSC_CANCELED_RESTARTABLE;
	}
}

static bool enter_gate(struct memsc_inflight *call)
{
	call->in_gate = memsc_gate_enter();
	memsc_signal_fence();
	return call->in_gate;
}

void memsc_inflight_leave_gate(struct memsc_inflight *call)
{
	if (!call->in_gate)
		return;
	call->in_gate = false;
	memsc_signal_fence();
	memsc_gate_leave();
}

/* These two return false if the call has to be canceled. */
static bool wait_spinning(struct memsc_inflight *call, bool doorbell)
{
	const struct memsc_client *ring = &call->thread->ring;

	if (doorbell && memsc_client_enter(ring, 0, 0, 0))
		return false;
	while (memsc_client_spin(ring, ring->entries) == MEMSC_POSTED) {
		if (memsc_gate_closed() || handler_has_run(call))
			return false;
		if (memsc_client_in_the_way(ring) || memsc_affinity_left(MEMSC_MODE_SPIN))
			return sleep_on(call, MEMSC_ENTER_AS_CALL);
	}
	return true;
}

static bool wait_sleeping(struct memsc_inflight *call, bool doorbell)
{
	const struct memsc_client *ring = &call->thread->ring;
	unsigned int flags = memsc_config.always ? 0 : MEMSC_ENTER_IF_SPARE;

	if (doorbell && __atomic_load_n(&ring->control->spins, __ATOMIC_RELAXED)) {
		if (memsc_client_enter(ring, flags, 0, 0))
			return false;
		if (memsc_client_spin(ring, ring->entries) != MEMSC_POSTED)
			return true;
		/* A worker that is slow to wake would make its own core look taken. */
		flags = 0;
	}
	return sleep_on(call, flags | MEMSC_ENTER_AS_CALL);
}

/* True if the call had to be canceled. */
static bool wait_in_gate(struct memsc_inflight *call, bool doorbell)
{
	bool spins = call->thread->mode == MEMSC_MODE_SPIN;
	bool cancel;

	cancel = !enter_gate(call) ||
		 !(spins ? wait_spinning(call, doorbell) : wait_sleeping(call, doorbell));
	if (cancel)
		memsc_inflight_cancel(call, false);
	memsc_inflight_leave_gate(call);
	return cancel;
}

bool memsc_inflight_wait(struct memsc_inflight *call, bool cold)
{
	struct memsc_thread *thread = call->thread;
	const struct memsc_client *ring = &thread->ring;
	bool doorbell = cold && memsc_client_needs_doorbell(ring);
	bool canceled;

	call->signalled = false;
	if (cold && !doorbell)
		memsc_client_spin(ring, ring->entries);
	/* The doorbell is rung even if the call has bounced, since that replaces unsuitable workers. */
	canceled = (doorbell || posted(ring)) && wait_in_gate(call, doorbell);
	copy_outcome(call);
	if (!handler_has_run(call) && !call->signalled) {
		/* No signal has come, so even a call that a signal would end starts again. */
		if (canceled && call->state == MEMSC_CANCELED)
			call->result = MEMSC_CANCELED_EARLY;
	} else if (call->no_restart && enter_gate(call)) {
		memsc_inflight_interrupt(call);
		memsc_inflight_leave_gate(call);
	}
	memsc_signal_fence();
	thread->inflight = 0;
	memsc_signal_fence();

	/* With sparse calls, the next review could be a long time away. */
	if (memsc_affinity_left(thread->mode))
		thread->until_review = 0;
	return memsc_inflight_finish(call);
}

static bool bounced(struct memsc_thread *thread, const struct memsc_inflight *call)
{
	unsigned int reason = MEMSC_BOUNCE_INVALID;

	if (call->result > 0 && call->result < MEMSC_BOUNCE_LIMIT)
		reason = call->result;
	memsc_policy_bounced(thread, reason);
	memsc_retire_for_trap(thread, call->nr, call->args);
	return memsc_count(thread, call->nr, reason);
}

bool memsc_inflight_finish(struct memsc_inflight *call)
{
	/* A handler may have moved this context to another thread. */
	struct memsc_thread *thread = memsc_host_thread();
	long result = call->result;

	switch (call->state) {
	case MEMSC_SIGNALLED:
		/* The call has raised a signal, which the kernel delivers when a trap returns. */
		if (memsc_gate_enter()) {
			memsc_gate_leave();
			memsc_trap(__NR_getpid);
		}
		break;
	case MEMSC_DONE:
		break;
	case MEMSC_BOUNCED:
		return bounced(thread, call);
	case MEMSC_CANCELED:
		if (result == MEMSC_CANCELED_INTERRUPTED ||
		    (result == MEMSC_CANCELED_RESTARTABLE && call->no_restart)) {
			result = -EINTR;
			break;
		}
		/* fall through */
	default:
		memsc_retire_for_trap(thread, call->nr, call->args);
		return memsc_count(thread, call->nr,
				   memsc_halted() ? memsc_halt_reason() : MEMSC_TRAP_SIGNAL);
	}
	*call->out = result;
	return memsc_count(thread, call->nr, MEMSC_FORWARDED);
}
