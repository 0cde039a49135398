// SPDX-License-Identifier: MIT
#include "backend.h"

#include <stdlib.h>

#include "device.h"
#include "divert.h"
#include "fallback/fallback.h"
#include "settings.h"

static int open_module(struct memsc_ring *ring, unsigned int slots)
{
	unsigned int polling = ring->flags & MEMSC_SPIN ? MEMSC_RING_WATCHED : MEMSC_RING_ADAPTIVE;
	int error;

	/* A worker would take a service domain's files for local ones. */
	if (memsc_in_domain())
		return -EOPNOTSUPP;
	error = memsc_client_create(&ring->queue.client, MEMSC_RING_UNORDERED | polling, slots);
	/* Starts the workers, so that the first call needs no doorbell. If this fails, it rings. */
	if (!error && polling == MEMSC_RING_WATCHED)
		memsc_client_enter(&ring->queue.client, 0, 0, 0);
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
	int error = memsc_fallback_map_ring(&ring->queue.client, slots);

	if (error)
		return error;
	ring->backend = backend;
	ring->may_trap = backend == MEMSC_BACKEND_TRAP;
	ring->fallback = memsc_fallback_create(
		&ring->queue.client, ring->may_trap ? MEMSC_FALLBACK_TRAP : MEMSC_FALLBACK_THREAD);
	return ring->fallback ? 0 : -ENOMEM;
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
	if (ring->fallback && memsc_client_alive(&ring->queue.client))
		memsc_fallback_destroy(ring->fallback);
	ring->fallback = NULL;
	memsc_client_destroy(&ring->queue.client);
}

int memsc_backend_doorbell(struct memsc_ring *ring)
{
	ring->counters.doorbells += ring->backend != MEMSC_BACKEND_TRAP;
	if (ring->backend == MEMSC_BACKEND_KMOD)
		return memsc_client_enter(&ring->queue.client, 0, 0, 0);
	memsc_fallback_enter(ring->fallback);
	return 0;
}

struct memsc_counters memsc_backend_counters(const struct memsc_ring *ring)
{
	const __u64 *served = ring->queue.client.control->served;
	struct memsc_counters counters = ring->counters;

	for (int stream = 0; stream < MEMSC_STREAMS; stream++)
		counters.served += __atomic_load_n(&served[stream], __ATOMIC_RELAXED);
	if (ring->fallback)
		counters.trapped += memsc_fallback_trapped(ring->fallback);
	return counters;
}
