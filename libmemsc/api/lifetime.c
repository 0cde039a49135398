// SPDX-License-Identifier: MIT
/* Making and ending rings, and what a thread's exit and a fork do to them. */
#include <pthread.h>
#include <stdlib.h>

#include "ring.h"

#define FIRST_SLOTS (MEMSC_DEFAULT_CALLS + MEMSC_MAX_SLOTS - MEMSC_MAX_CALLS)

__thread struct memsc_ring *memsc_own_ring;

/* Its value is the thread's list of rings. */
static pthread_key_t rings_key;
static pthread_once_t rings_once = PTHREAD_ONCE_INIT;
static int rings_key_error;
static __thread unsigned long rings_epoch __attribute__((tls_model("initial-exec")));

/* A forked child starts a new list, since any of its threads may free the rings on the old one. */
static struct memsc_ring *unless_inherited(void *list)
{
	return rings_epoch == memsc_epoch() ? list : NULL;
}

/* Releases all but the structure itself. In a forked child there is nothing to wait for. */
static void shut(struct memsc_ring *ring)
{
	if (ring->calls && memsc_client_alive(&ring->client)) {
		memsc_cancel_all(ring);
		memsc_close_orphans(ring);
	}
	memsc_backend_close(ring);
	/* A child may have closed the number, and opened something else under it. */
	if (ring->eventfd >= 0 && ring->client.epoch == memsc_epoch())
		memsc_trap(__NR_close, ring->eventfd);
	ring->eventfd = -1;
	if (ring->calls)
		free(ring->calls - 1);
	ring->calls = NULL;
}

static void finish_all(struct memsc_ring *ring)
{
	for (; ring; ring = ring->sibling)
		memsc_finish_ordered(ring);
}

/* After the handlers of atexit() and the program's own destructors, which may post calls. */
static __attribute__((destructor(101))) void on_process_exit(void)
{
	/* The key exists if the thread has ever had a ring. */
	if (rings_epoch)
		finish_all(unless_inherited(pthread_getspecific(rings_key)));
}

static void on_thread_exit(void *list)
{
	struct memsc_ring *ring = unless_inherited(list), *sibling;

	finish_all(ring);
	for (; ring; ring = sibling) {
		sibling = ring->sibling;
		shut(ring);
		if (ring == memsc_own_ring) {
			memsc_own_ring = NULL;
			free(ring);
		} else {
			/* Pairs with memsc_ring_destroy(), which may free the ring from now on. */
			__atomic_store_n(&ring->owner, NULL, __ATOMIC_RELEASE);
		}
	}
	/* In a forked child, the thread's own ring may be on no list. */
	memsc_unregister();
}

static void make_key(void)
{
	rings_key_error = -pthread_key_create(&rings_key, on_thread_exit);
}

static void unlist(const struct memsc_ring *ring)
{
	struct memsc_ring *other = unless_inherited(pthread_getspecific(rings_key));

	if (other == ring)
		pthread_setspecific(rings_key, ring->sibling);
	for (; other; other = other->sibling)
		if (other->sibling == ring)
			other->sibling = ring->sibling;
}

static int set_up(struct memsc_ring *ring, unsigned int calls, enum memsc_backend backend,
		  unsigned int flags)
{
	unsigned int slots;
	int error;

	*ring = (struct memsc_ring){
		.owner = __builtin_thread_pointer(),
		.free = MEMSC_NO_SLOT,
		.tail = { MEMSC_ORDERED, MEMSC_UNORDERED },
		.newest = { MEMSC_ORDERED, MEMSC_UNORDERED },
		.oldest = MEMSC_ORDERED,
		.flags = flags,
		.eventfd = -1,
		.sibling = unless_inherited(pthread_getspecific(rings_key)),
	};
	error = memsc_backend_open(ring, backend, FIRST_SLOTS);
	if (error)
		return error;
	slots = ring->client.slots;
	ring->client.slots = 0;
	error = memsc_slots_extend(ring, slots);
	if (!error)
		error = memsc_ring_reserve(ring, calls ?: MEMSC_DEFAULT_CALLS);
	if (!error)
		error = -pthread_setspecific(rings_key, ring);
	if (error)
		shut(ring);
	else
		rings_epoch = ring->client.epoch;
	return error;
}

int memsc_ring_create_flags(struct memsc_ring **ring, unsigned int calls,
			    enum memsc_backend backend, unsigned int flags)
{
	int saved_errno = errno, error;
	struct memsc_ring *made;

	if (!ring)
		return -EINVAL;
	*ring = NULL;
	if (calls > MEMSC_MAX_CALLS || !memsc_backend_name(backend) || (flags & ~MEMSC_SPIN))
		return -EINVAL;
	pthread_once(&rings_once, make_key);
	if (rings_key_error)
		return rings_key_error;
	made = malloc(sizeof(*made));
	error = made ? set_up(made, calls, backend, flags) : -ENOMEM;
	if (error)
		free(made);
	else
		*ring = made;
	errno = saved_errno;
	return error;
}

int memsc_ring_create(struct memsc_ring **ring, unsigned int calls, enum memsc_backend backend)
{
	return memsc_ring_create_flags(ring, calls, backend, 0);
}

int memsc_ring_destroy(struct memsc_ring *ring)
{
	int saved_errno = errno;
	void *owner;

	if (!ring)
		return 0;
	owner = __atomic_load_n(&ring->owner, __ATOMIC_ACQUIRE);
	if (owner == __builtin_thread_pointer())
		unlist(ring);
	else if (owner && ring->client.epoch == memsc_epoch())
		return -EPERM;
	if (owner)
		shut(ring);
	free(ring);
	errno = saved_errno;
	return 0;
}

int memsc_register_flags(unsigned int flags)
{
	if (flags & ~MEMSC_SPIN)
		return -EINVAL;
	if (memsc_own())
		return memsc_own_ring->flags == flags ? 0 : -EEXIST;
	memsc_unregister();
	return memsc_ring_create_flags(&memsc_own_ring, 0, MEMSC_BACKEND_AUTO, flags);
}

int memsc_register(void)
{
	return memsc_own() ? 0 : memsc_register_flags(0);
}

void memsc_unregister(void)
{
	struct memsc_ring *ring = memsc_own_ring;

	memsc_own_ring = NULL;
	memsc_ring_destroy(ring);
}
