// SPDX-License-Identifier: MIT
#include "notify.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "fallback/fallback.h"

int memsc_notify_open(struct memsc_ring *ring)
{
	int fd, error = 0;

	if (ring->eventfd >= 0)
		return 0;
	fd = (int)memsc_trap(__NR_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (fd < 0)
		return fd;
	if (ring->backend == MEMSC_BACKEND_KMOD)
		error = memsc_client_request(&ring->queue.client, MEMSC_IOC_EVENTFD, fd);
	if (error) {
		memsc_trap(__NR_close, fd);
		return error;
	}
	if (ring->fallback)
		memsc_fallback_set_eventfd(ring->fallback, fd, -1);
	ring->eventfd = fd;
	return 0;
}

void memsc_notify_close(struct memsc_ring *ring)
{
	if (ring->epoll >= 0)
		memsc_trap(__NR_close, ring->epoll);
	if (ring->eventfd >= 0)
		memsc_trap(__NR_close, ring->eventfd);
}

int memsc_notify_descriptor(struct memsc_ring *ring)
{
	struct epoll_event event = { .events = EPOLLIN };
	int fd, error;

	/* The program's event loop then does the waiting, and no thread has to. */
	if (ring->backend == MEMSC_BACKEND_TRAP)
		return memsc_fallback_descriptor(ring->fallback);
	if (ring->backend == MEMSC_BACKEND_THREAD)
		return ring->eventfd;
	/* No other thread can watch a signalfd for the owner, and a read of one may yet bounce. */
	fd = (int)memsc_trap(__NR_epoll_create1, EPOLL_CLOEXEC);
	if (fd < 0)
		return fd;
	error = (int)memsc_trap(__NR_epoll_ctl, fd, EPOLL_CTL_ADD, ring->eventfd, &event);
	if (error) {
		memsc_trap(__NR_close, fd);
		return error;
	}
	if (ring->fallback)
		memsc_fallback_set_eventfd(ring->fallback, ring->eventfd, fd);
	return ring->epoll = fd;
}

static void note_clearing(struct memsc_ring *ring)
{
	if (ring->armed &&
	    !__atomic_load_n(&ring->queue.client.control->notify, __ATOMIC_RELAXED)) {
		ring->armed = false;
		ring->signals_due++;
	}
}

/* Sets @notify, and returns what it was. */
static bool swap_request(struct memsc_ring *ring, bool wanted)
{
	return __atomic_exchange_n(&ring->queue.client.control->notify, wanted, __ATOMIC_SEQ_CST);
}

void memsc_notify_arm(struct memsc_ring *ring)
{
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
		swap_request(ring, true);
	ring->armed = true;
	/* The loads of the entries' states that follow are only acquires. */
	memsc_full_barrier();
}

void memsc_notify_disarm(struct memsc_ring *ring)
{
	if (!ring->watched && swap_request(ring, false))
		ring->armed = false;
}

void memsc_notify_signal(struct memsc_ring *ring)
{
	const __u64 one = 1;

	if (swap_request(ring, false))
		memsc_trap(__NR_write, ring->eventfd, &one, sizeof(one));
}

void memsc_notify_ready(struct memsc_ring *ring)
{
	if (ring->watched && ring->ready.first)
		memsc_notify_signal(ring);
}
