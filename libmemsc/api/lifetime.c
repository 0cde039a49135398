// SPDX-License-Identifier: MIT
#include "lifetime.h"

#include <stdlib.h>

#include "backend.h"
#include "cancel.h"
#include "exit.h"
#include "fallback/fallback.h"
#include "keeper.h"
#include "multishot.h"
#include "notify.h"
#include "orphans.h"
#include "slots.h"
#include "stall.h"
#include "submit.h"
#include "wake.h"

__thread struct memsc_ring *memsc_own_ring;

static __thread __attribute__((tls_model("initial-exec"))) struct {
	struct memsc_list list;
	unsigned long epoch;
	bool has_released; /* a ring with calls */
} owned;

/* Only there to run on_thread_exit(). */
static pthread_key_t exit_key;
static pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
static int exit_key_error;

/* A forked child starts a new list, since any of its threads may free the rings on the old one. */
static struct memsc_list *thread_rings(void)
{
	if (owned.epoch != memsc_epoch())
		owned.list = (struct memsc_list){ 0 };
	owned.epoch = memsc_epoch();
	return &owned.list;
}

/* Applies memsc_list_append() or memsc_list_remove() to both lists of a ring. */
static void change_lists(struct memsc_ring *ring,
			 void (*change)(struct memsc_list *list, struct memsc_link *link))
{
	change(thread_rings(), &ring->in_thread);
	pthread_mutex_lock(&memsc_all_rings()->lock);
	if (!memsc_all_rings()->pid)
		memsc_all_rings()->pid = memsc_trap(__NR_getpid);
	change(&memsc_all_rings()->list, &ring->in_process);
	pthread_mutex_unlock(&memsc_all_rings()->lock);
}

/* Frees all but the structure itself. */
static void free_parts(struct memsc_ring *ring)
{
	memsc_backend_close(ring);
	/* A child may have closed the numbers, and opened something else under them. */
	if (ring->queue.client.epoch == memsc_epoch())
		memsc_notify_close(ring);
	free(ring->calls);
	free(ring->lines);
	free(ring->buffers);
}

/* For the owner. */
static void shut(struct memsc_ring *ring)
{
	memsc_stall_lock(ring);
	change_lists(ring, memsc_list_remove);
	memsc_stall_unlock(ring);
	memsc_cancel_all(ring);
	/* A chain that failed lost its orphans as it became ready. */
	for (const struct memsc_link *link = ring->ready.first; link; link = link->next) {
		int slot = memsc_slot_of_link(ring, link);

		if (ring->calls[slot].flags & MEMSC_CALL_MULTISHOT)
			memsc_multishot_discard(ring, slot);
		else if (!memsc_failed(ring->calls[slot].result))
			memsc_close_orphans(ring, slot);
	}
	memsc_wake_await_wakers(ring);
	free_parts(ring);
}

static void finish_own(void)
{
	for (struct memsc_link *link = thread_rings()->first; link; link = link->next)
		memsc_finish_own(memsc_container(link, struct memsc_ring, in_thread));
}

/* After the handlers of atexit() and the program's own destructors, which may post calls. */
static __attribute__((destructor(101))) void on_process_exit(void)
{
	if (!memsc_epoch())
		return;
	finish_own();
	memsc_finish_other_threads();
}

static void on_thread_exit(void *unused __attribute__((unused)))
{
	finish_own();
	memsc_unregister();
	while (thread_rings()->first) {
		struct memsc_ring *ring =
			memsc_container(thread_rings()->first, struct memsc_ring, in_thread);

		shut(ring);
		/* Pairs with memsc_ring_destroy(), which may free the ring from now on. */
		__atomic_store_n(&ring->owner, NULL, __ATOMIC_RELEASE);
	}
	if (owned.has_released && memsc_epoch())
		memsc_keeper_start();
}

static void make_key(void)
{
	exit_key_error = -pthread_key_create(&exit_key, on_thread_exit);
}

static int set_up(struct memsc_ring *ring, unsigned int calls, enum memsc_backend backend,
		  unsigned int flags)
{
	int error;

	*ring = (struct memsc_ring){
		.owner = __builtin_thread_pointer(),
		.newest = { MEMSC_ORDERED, MEMSC_UNORDERED },
		.oldest = MEMSC_ORDERED,
		.flags = flags,
		.wake_slot = MEMSC_NO_SLOT,
		.eventfd = -1,
		.epoll = -1,
		.stall.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	error = memsc_backend_open(ring, backend, MEMSC_DEFAULT_CALLS + MEMSC_SPARE_SLOTS);
	if (!error) {
		memsc_queue_init(&ring->queue, ring->free_slots);
		error = memsc_ring_reserve(ring, calls ?: MEMSC_DEFAULT_CALLS) ?:
				-pthread_setspecific(exit_key, ring);
	}
	if (error)
		free_parts(ring);
	else
		change_lists(ring, memsc_list_append);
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
	pthread_once(&exit_key_once, make_key);
	if (exit_key_error)
		return exit_key_error;
	made = malloc(sizeof(*made) + MEMSC_MAX_SLOTS * sizeof(*made->free_slots));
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

/* Returns 0 or -errno. */
static int tell_module(struct memsc_ring *ring, unsigned int command)
{
	int error = ring->backend == MEMSC_BACKEND_KMOD ?
			    memsc_client_request(&ring->queue.client, command, 0) :
			    0;

	return error == -ENOTTY ? -EOPNOTSUPP : error;
}

int memsc_ring_release(struct memsc_ring *ring)
{
	int error = memsc_check(ring) ?: ring == memsc_own_ring ? -EINVAL : 0;

	if (error)
		return error;
	memsc_submit_prepared(ring);
	error = tell_module(ring, MEMSC_IOC_RELEASE);
	if (error)
		return error;
	if (ring->fallback)
		memsc_fallback_release(ring->fallback);
	memsc_list_remove(thread_rings(), &ring->in_thread);
	owned.has_released |= ring->pending != 0;
	pthread_mutex_lock(&memsc_all_rings()->lock);
	ring->releaser = ring->pending ? __builtin_thread_pointer() : NULL;
	__atomic_store_n(&ring->owner, ring, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&memsc_all_rings()->lock);
	return 0;
}

/* Under the lock, the releaser cannot exit until the module has been told of its successor. */
static int become_owner(struct memsc_ring *ring)
{
	struct memsc_all_rings *all = memsc_all_rings();
	void *owner;
	int error;

	pthread_mutex_lock(&all->lock);
	owner = __atomic_load_n(&ring->owner, __ATOMIC_RELAXED);
	error = owner == ring ? tell_module(ring, MEMSC_IOC_ACQUIRE) : owner ? -EBUSY : -EPIPE;
	if (!error) {
		if (ring->kept)
			pthread_cond_broadcast(&all->changed_hands);
		ring->kept = false;
		ring->releaser = NULL;
		__atomic_store_n(&ring->owner, __builtin_thread_pointer(), __ATOMIC_RELAXED);
	}
	pthread_mutex_unlock(&all->lock);
	return error;
}

int memsc_ring_acquire(struct memsc_ring *ring)
{
	int saved_errno = errno, error;

	if (!ring)
		return -EINVAL;
	if (ring->queue.client.epoch != memsc_epoch())
		return -EPERM;
	error = -pthread_setspecific(exit_key, ring) ?: become_owner(ring);
	if (!error) {
		memsc_list_append(thread_rings(), &ring->in_thread);
		if (ring->fallback)
			memsc_fallback_acquire(ring->fallback);
	}
	errno = saved_errno;
	return error;
}

int memsc_ring_destroy(struct memsc_ring *ring)
{
	int saved_errno = errno, error = 0;
	void *owner;

	if (!ring)
		return 0;
	owner = __atomic_load_n(&ring->owner, __ATOMIC_ACQUIRE);
	/* In a forked child there is nothing to wait for. */
	if (owner && ring->queue.client.epoch != memsc_epoch()) {
		free_parts(ring);
	} else if (owner) {
		error = owner == ring ? memsc_ring_acquire(ring) : memsc_check(ring);
		if (error)
			return error == -EBUSY ? -EPERM : error;
		shut(ring);
	}
	if (ring == memsc_own_ring)
		memsc_own_ring = NULL;
	free(ring);
	errno = saved_errno;
	return 0;
}

int memsc_ring_reserve(struct memsc_ring *ring, unsigned int calls)
{
	int error = memsc_check(ring) ?: calls > MEMSC_MAX_CALLS ? -EINVAL : 0;

	if (error || calls <= ring->capacity)
		return error;
	error = memsc_slots_grow(ring, calls + MEMSC_SPARE_SLOTS);
	if (error)
		return error;
	ring->room += calls - ring->capacity;
	ring->capacity = calls;
	return 0;
}

int memsc_reserve(unsigned int calls)
{
	return memsc_need_own() ?: memsc_ring_reserve(memsc_own_ring, calls);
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

struct memsc_ring *memsc_thread_ring(void)
{
	return memsc_need_own() ? NULL : memsc_own_ring;
}

void memsc_unregister(void)
{
	memsc_ring_destroy(memsc_own_ring);
}
