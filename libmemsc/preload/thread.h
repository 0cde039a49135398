/* SPDX-License-Identifier: MIT */
/* The library's state for each thread. */
#ifndef MEMSC_PRELOAD_THREAD_H
#define MEMSC_PRELOAD_THREAD_H

#include "route.h"

extern memsc_hidden __thread struct memsc_thread preload_thread;

/*
 * A child that shares this thread's memory and TLS must only trap, and so must
 * its parent while the child lives. This suspends the thread if a clone with
 * @flags makes such a child. If it returns true, the parent waits for the
 * child, and the caller must resume the thread afterwards.
 */
memsc_hidden bool thread_suspend_for_clone(unsigned long flags);

static inline void thread_resume(void)
{
	preload_thread.suspended--;
}

#endif
