/* SPDX-License-Identifier: MIT */
/* Sends a thread's workers away before calls that would notice them, since they are threads too. */
#ifndef MEMSC_RETIRE_H
#define MEMSC_RETIRE_H

#include "calls.h"
#include "perthread.h"

/* Makes a call that fails, or means something else, in a process with threads. */
memsc_hidden long memsc_trap_without_workers(struct memsc_thread *thread, long nr,
					     const long args[6]);

/* Before a clone: workers must not hold the last place under a limit on tasks. */
memsc_hidden void memsc_retire_for_clone(struct memsc_thread *thread);

/* Before an open of @path that traps. The pointer may be bad. */
memsc_hidden void memsc_retire_for_open(struct memsc_thread *thread, const char *path);

/* Before any transparent call that traps. */
static inline void memsc_retire_for_trap(struct memsc_thread *thread, long nr, const long args[6])
{
	if (memsc_unlikely(thread->ring.entries) && (memsc_traits(nr) & MEMSC_T_OPENS))
		memsc_retire_for_open(thread,
				      (const char *)args[!!(memsc_traits(nr) & MEMSC_T_PATH1)]);
}

#endif
