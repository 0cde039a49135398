/* SPDX-License-Identifier: MIT */
/* The system calls that the scheduler makes for itself. */
#ifndef MEMSC_KERNEL_H
#define MEMSC_KERNEL_H

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>

#include "arch.h"
#include "clock.h"

/* A set of signals. Bit n - 1 stands for signal n. */
typedef unsigned long signals_t;

#define SIGNAL_BIT(signal) (1UL << ((signal)-1))

/* Sleeps while *@word is @value, or for less. False if @deadline has passed. */
static inline bool sleep_on(unsigned int *word, unsigned int value, __u64 deadline)
{
	struct timespec until = memsc_timespec(deadline);

	/* The plain wait is musl's own, which any filter that suits the program allows. */
	if (deadline == MEMSC_NEVER)
		return memsc_trap(__NR_futex, word, FUTEX_WAIT_PRIVATE, value) != -ETIMEDOUT;
	return memsc_trap(__NR_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, &until, 0,
			  FUTEX_BITSET_MATCH_ANY) != -ETIMEDOUT;
}

static inline void wake_sleeper(unsigned int *word)
{
	memsc_trap(__NR_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

/* Pauses before a call is tried again, where the kernel does not say when it would succeed. */
static inline void back_off(void)
{
	struct timespec time = memsc_timespec(100 * MEMSC_MICROSECOND);

	memsc_trap(__NR_nanosleep, &time);
}

/* Zeroed memory that takes room only as it is used, or null. */
static inline void *reserve_memory(size_t size)
{
	long address = memsc_trap(__NR_mmap, 0, size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return memsc_failed(address) ? NULL : (void *)address;
}

/* Changes the kernel thread's signal mask, and returns the old one. */
static inline signals_t change_mask(int how, signals_t signals)
{
	signals_t old = 0;

	memsc_trap(__NR_rt_sigprocmask, how, &signals, &old, sizeof(old));
	return old;
}

#endif
