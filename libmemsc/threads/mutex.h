/* SPDX-License-Identifier: MIT */
/* A mutex that sleeps in the kernel. It is held only in a critical section; see critical.h. */
#ifndef MEMSC_MUTEX_H
#define MEMSC_MUTEX_H

#include "atomics.h"
#include "kernel.h"

struct mutex {
	unsigned int word; /* 0 if free, 1 if held, 2 if there may be sleepers too */
};

memsc_hidden void memsc_mutex_wait(struct mutex *mutex);

static inline bool mutex_trylock(struct mutex *mutex)
{
	unsigned int free = 0;

	return compare_exchange(mutex->word, &free, 1);
}

static inline void mutex_lock(struct mutex *mutex)
{
	if (memsc_unlikely(!mutex_trylock(mutex)))
		memsc_mutex_wait(mutex);
}

static inline void mutex_unlock(struct mutex *mutex)
{
	if (memsc_unlikely(exchange(mutex->word, 0) == 2))
		wake_sleeper(&mutex->word);
}

#endif
