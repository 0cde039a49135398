// SPDX-License-Identifier: MIT
#include "thread.h"

#include <linux/sched.h>

__thread struct memsc_thread preload_thread;

struct memsc_thread *memsc_host_thread(void)
{
	static struct memsc_thread stranger = { .suspended = 1 };

	return thread_has_storage() ? &preload_thread : &stranger;
}

bool thread_suspend_for_clone(unsigned long flags)
{
	if ((flags & (CLONE_VM | CLONE_SETTLS)) != CLONE_VM || !thread_has_storage())
		return false;
	if (flags & CLONE_VFORK)
		preload_thread.suspended++;
	else
		preload_thread.suspended |= MEMSC_SHARED_FOR_GOOD;
	return flags & CLONE_VFORK;
}
