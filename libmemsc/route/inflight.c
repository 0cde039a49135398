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

static void copy_outcome(struct memsc_flight *flight)
{
	const struct memsc_entry *entry = flight->thread->ring.entries;

	if (!flight->has_entry)
		return;
	flight->state = memsc_entry_state(entry);
	flight->result = entry->result;
}

/* False if the device is out of reach. */
static bool sleep_on(struct memsc_flight *flight, unsigned int flags)
{
	const struct memsc_client *ring = &flight->thread->ring;

	while (posted(ring)) {
		int error = memsc_client_enter(ring, MEMSC_ENTER_WAIT_SLOT | flags, 0, 0);

		if (error && error != -EINTR)
			return false;
		/* A handler's stub would not have returned here, so this one has none. */
		if (error && (flags & MEMSC_ENTER_AS_CALL))
			flight->no_restart = true;
	}
	return true;
}

/* With no device, a call can only be kept from starting, or waited out. */
static void outwait(struct memsc_flight *flight)
{
	static const struct __kernel_timespec nap = { 0, NAP_NS };
	struct memsc_client *ring = &flight->thread->ring;

	while (posted(ring)) {
		if (memsc_client_unseen(ring) && posted(ring)) {
			flight->state = MEMSC_PREPARING;
			memsc_signal_fence();
			flight->has_entry = false;
			memsc_signal_fence();
			memsc_stop_ring(flight->thread);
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

void memsc_flight_recall(struct memsc_flight *flight, bool in_gate)
{
	struct memsc_client *ring = &flight->thread->ring;

	if (flight->has_entry && posted(ring)) {
		bool inside = in_gate || flight->in_gate;
		bool entered = !inside && memsc_gate_enter_to_recall();

		__atomic_store_n(&ring->entries->cancel, 1, __ATOMIC_SEQ_CST);
		/* The signal may have come between posting and announcing. */
		memsc_client_needs_doorbell(ring);
		if (!(inside || entered) || memsc_client_request(ring, MEMSC_IOC_CANCEL, 0) < 0 ||
		    !sleep_on(flight, 0))
			outwait(flight);
		if (entered)
			memsc_gate_leave();
	}
	copy_outcome(flight);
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
void memsc_flight_interrupt(struct memsc_flight *flight)
{
	bool never_ran =
		flight->state == MEMSC_BOUNCED || flight->state == MEMSC_PREPARING ||
		(flight->state == MEMSC_CANCELED && flight->result == MEMSC_CANCELED_EARLY);

	if (never_ran && would_block(flight->nr, flight->args)) {
		flight->state = MEMSC_CANCELED;
		flight->result = MEMSC_CANCELED_RESTARTABLE;
	}
}

void memsc_flight_leave_gate(struct memsc_flight *flight)
{
	if (!flight->in_gate)
		return;
	flight->in_gate = false;
	memsc_signal_fence();
	memsc_gate_leave();
}

/* These two return false if the call has to be recalled. */
static bool wait_spinning(struct memsc_flight *flight, bool doorbell)
{
	const struct memsc_client *ring = &flight->thread->ring;

	if (doorbell && memsc_client_enter(ring, 0, 0, 0))
		return false;
	while (memsc_client_spin(ring, ring->entries) == MEMSC_POSTED) {
		if (memsc_gate_closed())
			return false;
		if (memsc_client_in_the_way(ring) || memsc_affinity_left(MEMSC_MODE_SPIN))
			return sleep_on(flight, MEMSC_ENTER_AS_CALL);
	}
	return true;
}

static bool wait_sleeping(struct memsc_flight *flight, bool doorbell)
{
	const struct memsc_client *ring = &flight->thread->ring;
	unsigned int flags = memsc_config.always ? 0 : MEMSC_ENTER_IF_SPARE;

	if (doorbell && __atomic_load_n(&ring->control->spins, __ATOMIC_RELAXED)) {
		if (memsc_client_enter(ring, flags, 0, 0))
			return false;
		if (memsc_client_spin(ring, ring->entries) != MEMSC_POSTED)
			return true;
		/* A worker that is slow to wake would make its own core look taken. */
		flags = 0;
	}
	return sleep_on(flight, flags | MEMSC_ENTER_AS_CALL);
}

/* True if the call had to be recalled. */
static bool wait_in_gate(struct memsc_flight *flight, bool doorbell)
{
	bool spins = flight->thread->mode == MEMSC_MODE_SPIN;
	bool recall;

	flight->in_gate = memsc_gate_enter();
	memsc_signal_fence();
	recall = !flight->in_gate ||
		 !(spins ? wait_spinning(flight, doorbell) : wait_sleeping(flight, doorbell));
	if (recall)
		memsc_flight_recall(flight, false);
	memsc_flight_leave_gate(flight);
	return recall;
}

bool memsc_flight_wait(struct memsc_flight *flight, bool cold)
{
	struct memsc_thread *thread = flight->thread;
	const struct memsc_client *ring = &thread->ring;
	bool doorbell = cold && memsc_client_needs_doorbell(ring);
	bool recalled;

	if (cold && !doorbell)
		memsc_client_spin(ring, ring->entries);
	/* Workers that no longer fit may have bounced the call already, and only entering replaces them. */
	recalled = (doorbell || posted(ring)) && wait_in_gate(flight, doorbell);
	copy_outcome(flight);
	/* No signal has come, so even a call that a signal would end starts again. */
	if (recalled && flight->state == MEMSC_CANCELED)
		flight->result = MEMSC_CANCELED_EARLY;
	memsc_signal_fence();
	thread->flight = 0;
	memsc_signal_fence();

	/* With sparse calls, the next review could be a long time away. */
	if (memsc_affinity_left(thread->mode))
		thread->until_review = 0;
	return memsc_flight_land(flight);
}

static bool bounced(struct memsc_thread *thread, const struct memsc_flight *flight)
{
	unsigned int reason = MEMSC_BOUNCE_INVALID;

	if (flight->result > 0 && flight->result < MEMSC_BOUNCE_LIMIT)
		reason = flight->result;
	memsc_policy_bounced(thread, reason);
	if (reason == MEMSC_BOUNCE_FILE)
		memsc_hook_personal_file(thread, flight->nr, flight->args);
	return memsc_count(thread, reason);
}

bool memsc_flight_land(struct memsc_flight *flight)
{
	/* A handler may have moved this context to another thread. */
	struct memsc_thread *thread = memsc_host_thread();
	long result = flight->result;

	switch (flight->state) {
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
		return bounced(thread, flight);
	case MEMSC_CANCELED:
		if (result == MEMSC_CANCELED_INTERRUPTED ||
		    (result == MEMSC_CANCELED_RESTARTABLE && flight->no_restart)) {
			result = -EINTR;
			break;
		}
		/* fall through */
	default:
		return memsc_count(thread,
				   memsc_halted() ? memsc_halt_reason() : MEMSC_TRAP_SIGNAL);
	}
	*flight->out = result;
	return memsc_count(thread, MEMSC_FORWARDED);
}
