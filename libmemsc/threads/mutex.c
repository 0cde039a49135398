// SPDX-License-Identifier: MIT
#include "mutex.h"

#include "spin.h"

/* A holder that is running lets go within this many loads. */
#define MUTEX_SPINS 1000

void memsc_mutex_wait(struct mutex *mutex)
{
	if (memsc_spin_until(!read_once(mutex->word) && mutex_trylock(mutex), MUTEX_SPINS, 0))
		return;
	while (exchange(mutex->word, 2))
		sleep_on(&mutex->word, 2, MEMSC_NEVER);
}
