// SPDX-License-Identifier: MIT
/* Only pthread_create() refers to this file, and only this file to the scheduler. */
#include "fibers.h"
#include "require.h"
#include "scheduling.h"

int __memsc_clone_thread(int (*function)(void *), void *stack, int flags, void *argument, int *tid,
			 void *thread_pointer, volatile int *clear_tid)
{
#ifdef __x86_64__
	struct memsc_new_thread new = { function, argument, stack, thread_pointer, clear_tid };

	if (memsc_scheduling_wanted()) {
		int result = memsc_threads_create(&new);

		if (result)
			return result;
		memsc_require_unmet(MEMSC_UNMET_SCHEDULER);
	}
#endif
	return __clone(function, stack, flags, argument, tid, thread_pointer, clear_tid);
}
