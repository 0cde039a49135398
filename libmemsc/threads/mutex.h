/* SPDX-License-Identifier: MIT */
/* Waiting in the kernel, beneath the scheduler: futexes, a lock and the clock. */
#ifndef MEMSC_MUTEX_H
#define MEMSC_MUTEX_H

#include <time.h>

#include "arch.h"
#include "futex.h"

/* A time on CLOCK_MONOTONIC, in nanoseconds. */
typedef unsigned long moment_t;

#define NEVER (~0UL)
#define MICROSECOND 1000UL
#define MILLISECOND 1000000UL
#define SECOND 1000000000UL

#define FUTEX_WAKE_BITSET 10
#define FUTEX_ANY_BITS 0xffffffffU

#define read_once(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define write_once(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)
#define load(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define store_release(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELEASE)
#define exchange(field, value) __atomic_exchange_n(&(field), value, __ATOMIC_SEQ_CST)
#define set_bits(field, bits) __atomic_fetch_or(&(field), bits, __ATOMIC_SEQ_CST)
#define clear_bits(field, bits) __atomic_fetch_and(&(field), ~(bits), __ATOMIC_SEQ_CST)
/* On failure, *@expected becomes what was found. */
#define compare_exchange(field, expected, value)                                        \
	__atomic_compare_exchange_n(&(field), expected, value, false, __ATOMIC_SEQ_CST, \
				    __ATOMIC_SEQ_CST)

/* Zero when free. Only held inside a critical section; see memsc_enter_scheduler(). */
struct mutex {
	unsigned int word; /* 1 if held, 2 if there may be sleepers too */
};

memsc_hidden moment_t memsc_now(void);
/* Sleeps while *@word is @value, or for less. False if @deadline has passed. */
memsc_hidden bool memsc_sleep_on(unsigned int *word, unsigned int value, moment_t deadline);
memsc_hidden void memsc_back_off(void);
memsc_hidden void memsc_mutex_wait(struct mutex *mutex);
/* Zeroed memory that takes room only as it is used, or null. */
memsc_hidden void *memsc_reserve_memory(size_t size);

static inline struct timespec to_timespec(moment_t time)
{
	return (struct timespec){ .tv_sec = (long)(time / SECOND),
				  .tv_nsec = (long)(time % SECOND) };
}

static inline void wake_sleeper(unsigned int *word)
{
	memsc_trap(__NR_futex, word, FUTEX_WAKE | FUTEX_PRIVATE, 1);
}

static inline void mutex_lock(struct mutex *mutex)
{
	unsigned int free = 0;

	if (memsc_unlikely(!compare_exchange(mutex->word, &free, 1)))
		memsc_mutex_wait(mutex);
}

static inline void mutex_unlock(struct mutex *mutex)
{
	if (memsc_unlikely(exchange(mutex->word, 0) == 2))
		wake_sleeper(&mutex->word);
}

#endif
