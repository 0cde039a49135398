// SPDX-License-Identifier: MIT
/*
 * The completion descriptor. Once the program has it, one of two things always holds: it is
 * readable or about to be, or no call is ready and the next completion will signal it.
 */
#include <sys/eventfd.h>

#include "fallback/fallback.h"
#include "ring.h"

int memsc_notify_open(struct memsc_ring *ring)
{
	int fd, error;

	if (ring->eventfd >= 0)
		return 0;
	fd = (int)memsc_trap(__NR_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (fd < 0)
		return fd;
	error = memsc_backend_set_eventfd(ring, fd);
	if (error) {
		memsc_trap(__NR_close, fd);
		return error;
	}
	ring->eventfd = fd;
	return 0;
}

static void note_clearing(struct memsc_ring *ring)
{
	if (ring->armed && !__atomic_load_n(&ring->client.control->notify, __ATOMIC_RELAXED)) {
		ring->armed = false;
		ring->signals_due++;
	}
}

/*
 * Empties the eventfd and asks for a signal. The caller must then look for completions: the server
 * ends an entry and then reads @notify, with a full barrier between, so one side sees the other.
 */
void memsc_notify_arm(struct memsc_ring *ring)
{
	__u32 *notify = &ring->client.control->notify;
	__u64 signals = 0;

	/* A signal follows each clearing of @notify, but may arrive only after this read. */
	note_clearing(ring);
	if (ring->signals_due) {
		memsc_trap(__NR_read, ring->eventfd, &signals, sizeof(signals));
		/* The read may also have taken the signal for a clearing since the first look. */
		note_clearing(ring);
		ring->signals_due -= signals < ring->signals_due ? signals : ring->signals_due;
	}
	if (!ring->armed)
		__atomic_exchange_n(notify, 1, __ATOMIC_SEQ_CST);
	ring->armed = true;
#ifndef __SANITIZE_THREAD__
	/* The loads of the entries' states that follow are only acquires. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

/* After a sleep. Spares the signal for calls that the owner is about to end itself. */
void memsc_notify_disarm(struct memsc_ring *ring)
{
	if (!ring->watched &&
	    __atomic_exchange_n(&ring->client.control->notify, 0, __ATOMIC_RELAXED))
		ring->armed = false;
}

/* Signals the program's descriptor for calls that became ready without the server doing so. */
void memsc_notify_ready(struct memsc_ring *ring)
{
	const __u64 one = 1;

	if (ring->watched && memsc_any_ready(ring) &&
	    __atomic_exchange_n(&ring->client.control->notify, 0, __ATOMIC_RELAXED))
		memsc_trap(__NR_write, ring->eventfd, &one, sizeof(one));
}

int memsc_ring_fd(struct memsc_ring *ring)
{
	int error = memsc_check(ring) ?: memsc_notify_open(ring);

	if (error)
		return error;
	if (!ring->watched) {
		/* The program's event loop then does the waiting, and no thread has to. */
		ring->descriptor = ring->backend == MEMSC_BACKEND_TRAP ?
					   memsc_fallback_descriptor(ring->fallback) :
					   ring->eventfd;
		if (ring->descriptor < 0)
			return ring->descriptor;
		ring->watched = true;
		memsc_notify_arm(ring);
		memsc_harvest(ring);
		memsc_notify_ready(ring);
	}
	return ring->descriptor;
}

int memsc_fd(void)
{
	struct memsc_ring *ring;

	return memsc_need_own(&ring) ?: memsc_ring_fd(ring);
}
