// SPDX-License-Identifier: MIT
#include "mutex.h"

#include <errno.h>
#include <sys/mman.h>

/* A holder that is running lets go within this many loads. */
#define MUTEX_SPINS 1000
#define BACK_OFF (100 * MICROSECOND)

moment_t memsc_now(void)
{
	struct timespec now;

	__clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

bool memsc_sleep_on(unsigned int *word, unsigned int value, moment_t deadline)
{
	struct timespec until = to_timespec(deadline);

	/* The plain wait is musl's own, which any filter that suits the program allows. */
	if (deadline == NEVER)
		return memsc_trap(__NR_futex, word, FUTEX_WAIT | FUTEX_PRIVATE, value, NULL) !=
		       -ETIMEDOUT;
	return memsc_trap(__NR_futex, word, FUTEX_WAIT_BITSET | FUTEX_PRIVATE, value, &until, 0,
			  FUTEX_ANY_BITS) != -ETIMEDOUT;
}

/* For rare waits on another kernel thread, which nothing announces the end of. */
void memsc_back_off(void)
{
	struct timespec time = to_timespec(BACK_OFF);

	memsc_trap(__NR_nanosleep, &time, 0);
}

void memsc_mutex_wait(struct mutex *mutex)
{
	for (int i = 0; i < MUTEX_SPINS; i++) {
		unsigned int free = 0;

		if (!read_once(mutex->word) && compare_exchange(mutex->word, &free, 1))
			return;
	}
	while (exchange(mutex->word, 2))
		memsc_sleep_on(&mutex->word, 2, NEVER);
}

void *memsc_reserve_memory(size_t size)
{
	long address = memsc_trap(__NR_mmap, 0, size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return memsc_failed(address) ? NULL : (void *)address;
}
