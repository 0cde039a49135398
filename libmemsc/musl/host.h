/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_HOST_H
#define MEMSC_HOST_H

#include "pthread_impl.h"
#include "route.h"

/* What each struct pthread holds for memsc. */
struct memsc_host {
	struct memsc_thread route;
	struct memsc_fiber *fiber; /* null unless the scheduler has the thread */
	unsigned char handled; /* not in the fiber, which a handler that forks leaves behind */
};

_Static_assert(sizeof(struct memsc_host) <= MEMSC_THREAD_WORDS * sizeof(long),
	       "raise MEMSC_THREAD_WORDS");

static inline struct memsc_host *host_of(struct pthread *thread)
{
	return (struct memsc_host *)thread->memsc;
}

static inline struct memsc_thread *this_thread(void)
{
	return &host_of(__pthread_self())->route;
}

static inline bool has_fiber(void)
{
	return memsc_unlikely(host_of(__pthread_self())->fiber);
}

hidden int __clone_unrouted(int (*function)(void *), void *stack, int flags, void *argument, ...);

#endif
