// SPDX-License-Identifier: MIT
#include "inflight.h"

#include <asm/ioctls.h>
#include <asm/stat.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <linux/poll.h>
#include <linux/time_types.h>

#include "affinity.h"
#include "calls.h"
#include "config.h"
#include "count.h"
#include "gate.h"
#include "hooks.h"
#include "policy.h"
#include "room.h"
#include "rings.h"

/* The kernel's headers leave these to the C library. */
#define KERNEL_MSG_OOB 0x1
#define KERNEL_MSG_DONTWAIT 0x40
#define KERNEL_MSG_ERRQUEUE 0x2000
#define MODE_TYPE 0170000
#define MODE_CHARACTER_DEVICE 0020000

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

/* False if the device is out of reach. */
static bool sleep_on(struct memsc_inflight *call, unsigned int flags)
{
	const struct memsc_client *ring = &call->thread->ring;

	while (posted(ring)) {
		int error = memsc_client_enter(ring, MEMSC_ENTER_WAIT_SLOT | flags, 0, 0);

		if (error && error != -EINTR)
			return false;
		/* A handler's stub would not have returned here, so this one has none. */
		if (error && (flags & MEMSC_ENTER_AS_CALL))
			call->no_restart = true;
	}
	return true;
}

/* With no device, a call can only be kept from starting, or waited out. */
static void wait_without_device(struct memsc_inflight *call)
{
	static const struct __kernel_timespec nap = { 0, NAP_NS };
	struct memsc_client *ring = &call->thread->ring;

	while (posted(ring)) {
		if (memsc_client_unseen(ring) && posted(ring)) {
			call->state = MEMSC_PREPARING;
			memsc_signal_fence();
			call->has_entry = false;
			memsc_signal_fence();
			memsc_stop_ring(call->thread);
			return;
		}
		if (memsc_gate_enter()) {
			if (memsc_client_in_the_way(ring))
				memsc_trap(__NR_nanosleep, &nap, 0);
			else
				memsc_trap(__NR_sched_yield);
			memsc_gate_leave();
		}
		memsc_pause();
	}
}

void memsc_inflight_cancel(struct memsc_inflight *call, bool in_gate)
{
	struct memsc_client *ring = &call->thread->ring;

	if (call->has_entry && posted(ring)) {
		bool inside = in_gate || call->in_gate;
		bool entered = !inside && memsc_gate_enter_to_cancel();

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

/* The others have ways of their own to say that they must not wait. */
static bool may_wait(long nr, const long *args)
{
	unsigned int traits = memsc_traits(nr);
	long flags = KERNEL_MSG_DONTWAIT |
		     (traits & MEMSC_T_IN ? KERNEL_MSG_OOB | KERNEL_MSG_ERRQUEUE : 0);

	if (!(traits & (MEMSC_T_IN | MEMSC_T_OUT)) || (traits & (MEMSC_T_FD1 | MEMSC_T_FD2)) ||
	    nr == __NR_preadv2 || nr == __NR_pwritev2)
		return false;
	if (traits & MEMSC_T_MSG2)
		return !(args[2] & flags);
	if ((traits & MEMSC_T_MSG3) && (args[3] & flags))
		return false;
	return args[2] || nr == __NR_accept || nr == __NR_accept4;
}

/* A terminal's read may be set up to return without input. */
static bool is_device(int fd)
{
	struct stat status = { 0 };

	memsc_trap(__NR_fstat, fd, &status);
	return (status.st_mode & MODE_TYPE) == MODE_CHARACTER_DEVICE;
}

/* poll() stops reporting room well before a write would have to wait. */
static bool is_full(int fd)
{
	enum memsc_room room = memsc_socket_room(fd);
	int bytes = 0;
	long size;

	if (room != MEMSC_ROOM_UNKNOWN)
		return room == MEMSC_ROOM_NONE;
	size = memsc_trap(__NR_fcntl, fd, F_GETPIPE_SZ);
	return size > 0 && !memsc_trap(__NR_ioctl, fd, FIONREAD, &bytes) && bytes == size;
}

/* In doubt this is false, since a call that does not block never gives EINTR. */
static bool would_block(long nr, const long *args)
{
	bool reads = memsc_traits(nr) & MEMSC_T_IN;
	struct pollfd file = { .fd = (int)args[0], .events = reads ? POLLIN : POLLOUT };
	long mode;

	if (!may_wait(nr, args))
		return false;
	mode = memsc_trap(__NR_fcntl, file.fd, F_GETFL);
	if (mode < 0 || (mode & O_NONBLOCK) ||
	    (mode & O_ACCMODE) == (reads ? O_WRONLY : O_RDONLY) || memsc_poll_now(&file))
		return false;
	return reads ? !is_device(file.fd) : is_full(file.fd);
}

/*
 * For a signal that has found the thread spinning; the module sees to one that
 * sleeps. To treat it as having come before the call would be correct, but a
 * thread can spin for long on a worker that is held up.
 */
void memsc_inflight_interrupt(struct memsc_inflight *call)
{
	bool never_ran = call->state == MEMSC_BOUNCED || call->state == MEMSC_PREPARING ||
			 (call->state == MEMSC_CANCELED && call->result == MEMSC_CANCELED_EARLY);

	if (never_ran && would_block(call->nr, call->args)) {
		call->state = MEMSC_CANCELED;
		call->result = MEMSC_CANCELED_RESTARTABLE;
	}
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
		if (memsc_gate_closed())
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

	call->in_gate = memsc_gate_enter();
	memsc_signal_fence();
	cancel = !call->in_gate ||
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

	if (cold && !doorbell)
		memsc_client_spin(ring, ring->entries);
	/* Workers that no longer fit may have bounced the call already, and only entering replaces them. */
	canceled = (doorbell || posted(ring)) && wait_in_gate(call, doorbell);
	copy_outcome(call);
	/* No signal has come, so even a call that a signal would end starts again. */
	if (canceled && call->state == MEMSC_CANCELED)
		call->result = MEMSC_CANCELED_EARLY;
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
	if (reason == MEMSC_BOUNCE_FILE)
		memsc_hook_per_thread_file(thread, call->nr, call->args);
	return memsc_count(thread, reason);
}

bool memsc_inflight_finish(struct memsc_inflight *call)
{
	/* A handler may have moved this context to another thread. */
	struct memsc_thread *thread = memsc_host_thread();
	long result = call->result;

	switch (call->state) {
	case MEMSC_SIGNALLED:
		/* The way back from any trap delivers the signal. */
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
		return memsc_count(thread,
				   memsc_halted() ? memsc_halt_reason() : MEMSC_TRAP_SIGNAL);
	}
	*call->out = result;
	return memsc_count(thread, MEMSC_FORWARDED);
}
