/* SPDX-License-Identifier: MIT */
/* A lock, which is only ever taken with signal handlers postponed. */
#ifndef MEMSC_DOMAIN_MUTEX_H
#define MEMSC_DOMAIN_MUTEX_H

#include <linux/futex.h>

#include "basics.h"

enum {
	MUTEX_FREE,
	MUTEX_HELD,
	MUTEX_CONTENDED
};

static inline void mutex_lock(unsigned int *mutex)
{
	unsigned int expected = MUTEX_FREE;

	if (__atomic_compare_exchange_n(mutex, &expected, MUTEX_HELD, false, __ATOMIC_ACQUIRE,
					__ATOMIC_RELAXED))
		return;
	while (__atomic_exchange_n(mutex, MUTEX_CONTENDED, __ATOMIC_ACQUIRE) != MUTEX_FREE)
		memsc_trap(__NR_futex, mutex, FUTEX_WAIT_PRIVATE, MUTEX_CONTENDED, 0);
}

static inline void mutex_unlock(unsigned int *mutex)
{
	if (__atomic_exchange_n(mutex, MUTEX_FREE, __ATOMIC_RELEASE) == MUTEX_CONTENDED)
		memsc_trap(__NR_futex, mutex, FUTEX_WAKE_PRIVATE, 1);
}

#endif
