// SPDX-License-Identifier: MIT
/* Choosing a ring's server, and the few requests that differ between the module and the fallback. */
#include <poll.h>
#include <stdlib.h>

#include "clock.h"
#include "device.h"
#include "fallback/fallback.h"
#include "ring.h"
#include "settings.h"

#define NAP_NS 1000000

static int open_module(struct memsc_ring *ring, unsigned int slots)
{
	unsigned int polling = ring->flags & MEMSC_SPIN ? MEMSC_RING_WATCHED : MEMSC_RING_ADAPTIVE;
	int error = memsc_client_create(&ring->client, MEMSC_RING_UNORDERED | polling, slots);

	/* The loaded module lacks MEMSC_FEATURE_ADAPTIVE. */
	if (error == -EINVAL && polling == MEMSC_RING_ADAPTIVE)
		error = memsc_client_create(&ring->client, MEMSC_RING_UNORDERED, slots);
	/* Starts the workers, so that the first call needs no doorbell. If this fails, it rings. */
	if (!error && polling == MEMSC_RING_WATCHED)
		memsc_client_enter(&ring->client, 0, 0, 0);
	ring->backend = MEMSC_BACKEND_KMOD;
	return error == -ENOENT || error == -ENXIO ? -ENODEV : error;
}

/* There a worker would cost two context switches for each call or batch. */
static bool module_has_one_cpu(void)
{
	struct memsc_info info = { 0 };

	return !memsc_device_open() && !memsc_device_ioctl(MEMSC_IOC_INFO, &info) &&
	       (info.flags & MEMSC_INFO_ONE_CPU);
}

static int open_fallback(struct memsc_ring *ring, enum memsc_backend backend, unsigned int slots)
{
	int error = memsc_fallback_map_ring(&ring->client, slots);

	if (error)
		return error;
	ring->backend = backend;
	ring->may_trap = backend == MEMSC_BACKEND_TRAP;
	ring->fallback = memsc_fallback_create(&ring->client, backend == MEMSC_BACKEND_THREAD ?
								      MEMSC_FALLBACK_THREAD :
								      MEMSC_FALLBACK_TRAP);
	if (ring->fallback)
		return 0;
	memsc_client_destroy(&ring->client);
	return -ENOMEM;
}

int memsc_backend_open(struct memsc_ring *ring, enum memsc_backend backend, unsigned int slots)
{
	int choice = backend == MEMSC_BACKEND_AUTO ?
			     memsc_setting_get(MEMSC_SET_BACKEND, secure_getenv) :
			     (int)backend;

	if (choice < 0)
		return -EINVAL;
	ring->backend_named = choice != MEMSC_BACKEND_AUTO;
	if (choice == MEMSC_BACKEND_KMOD)
		return open_module(ring, slots);
	if (ring->flags & MEMSC_SPIN)
		return choice == MEMSC_BACKEND_AUTO ? open_module(ring, slots) : -EOPNOTSUPP;
	if (choice != MEMSC_BACKEND_AUTO)
		return open_fallback(ring, choice, slots);
	if ((memsc_several_cpus() || !module_has_one_cpu()) && !open_module(ring, slots))
		return 0;
	return open_fallback(ring, MEMSC_BACKEND_TRAP, slots);
}

void memsc_backend_close(struct memsc_ring *ring)
{
	/* A forked child has neither the fallback's threads nor its memory. */
	if (ring->fallback && memsc_client_alive(&ring->client))
		memsc_fallback_destroy(ring->fallback);
	ring->fallback = NULL;
	memsc_client_destroy(&ring->client);
}

/* Returns the new number of slots. The fallback's rings are mapped in full from the start. */
int memsc_backend_grow(struct memsc_ring *ring, unsigned int slots)
{
	if (ring->backend == MEMSC_BACKEND_KMOD)
		return memsc_client_request(&ring->client, MEMSC_IOC_GROW, (int)slots);
	return (int)slots;
}

int memsc_backend_set_eventfd(struct memsc_ring *ring, int fd)
{
	int error = 0;

	if (ring->backend == MEMSC_BACKEND_KMOD)
		error = memsc_client_request(&ring->client, MEMSC_IOC_EVENTFD, fd);
	if (!error && ring->fallback)
		memsc_fallback_set_eventfd(ring->fallback, fd);
	return error;
}

/* Has the server look at the ring. Fails only if the module has gone out of reach. */
int memsc_backend_doorbell(struct memsc_ring *ring)
{
	if (ring->backend != MEMSC_BACKEND_TRAP)
		ring->counters.doorbells++;
	if (ring->backend == MEMSC_BACKEND_KMOD)
		return memsc_client_enter(&ring->client, 0, 0, 0);
	memsc_fallback_enter(ring->fallback);
	return 0;
}

/* For an owner that has no means to be woken. */
static void nap(void)
{
	const struct timespec length = memsc_timespec(NAP_NS);

	memsc_trap(__NR_nanosleep, &length, NULL);
}

void memsc_backend_poll(struct memsc_ring *ring)
{
	if (ring->backend != MEMSC_BACKEND_KMOD || ring->adopted)
		memsc_fallback_poll(ring->fallback);
}

/* The eventfd hears from both the module and the fallback's threads. */
static void sleep_with_fallback(struct memsc_ring *ring, __u64 deadline)
{
	struct pollfd events[] = { { .events = POLLIN }, { .events = POLLIN } };
	struct timespec left;

	if (memsc_notify_open(ring) ||
	    !memsc_fallback_prepare_sleep(ring->fallback, &events[1].fd)) {
		nap();
	} else {
		events[0].fd = ring->eventfd;
		memsc_notify_arm(ring);
		if (!memsc_harvest(ring))
			memsc_trap(__NR_ppoll, events, 2, memsc_time_left(deadline, &left), NULL);
		memsc_notify_disarm(ring);
	}
	memsc_backend_poll(ring);
}

static void sleep_in_module(struct memsc_ring *ring, int slot, __u64 deadline)
{
	unsigned int flags = (slot != MEMSC_NO_SLOT ? MEMSC_ENTER_WAIT_SLOT : 0) |
			     (ring->lent_unordered ? MEMSC_ENTER_WAIT_DONE : 0) |
			     (deadline != MEMSC_NEVER ? MEMSC_ENTER_DEADLINE : 0);
	int error = memsc_client_enter(&ring->client, flags, slot != MEMSC_NO_SLOT ? slot : 0,
				       deadline != MEMSC_NEVER ? deadline : 0);

	if (error < 0 && error != -EINTR && error != -ETIMEDOUT)
		nap();
}

/* Until the ordered entry in @slot or any unordered one ends or bounces. May return sooner. */
void memsc_backend_sleep(struct memsc_ring *ring, int slot, __u64 deadline)
{
	if (ring->backend != MEMSC_BACKEND_KMOD || ring->adopted)
		sleep_with_fallback(ring, deadline);
	else
		sleep_in_module(ring, slot, deadline);
}

/* An enum memsc_cancel_status, or -errno. */
int memsc_backend_cancel(struct memsc_ring *ring, int slot)
{
	if (ring->backend != MEMSC_BACKEND_KMOD || (ring->calls[slot].flags & MEMSC_CALL_ADOPTED))
		return memsc_fallback_cancel(ring->fallback, slot);
	return memsc_client_request(&ring->client, MEMSC_IOC_CANCEL, slot);
}
