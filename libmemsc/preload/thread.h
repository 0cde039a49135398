/* SPDX-License-Identifier: MIT */
/* The library's state for each thread. */
#ifndef MEMSC_PRELOAD_THREAD_H
#define MEMSC_PRELOAD_THREAD_H

#include "policy.h"
#include "route.h"

extern memsc_hidden __thread struct memsc_thread preload_thread;

/*
 * False in a child that clone() has given some other memory as its TLS. It must
 * trap without touching preload_thread. In a thread of glibc's, these two words
 * both point to its descriptor; entry.S makes the same test. On arm64 the first
 * word points to its table of TLS blocks.
 */
static inline bool thread_has_storage(void)
{
#ifdef __x86_64__
	unsigned long pointer, self;

	__asm__("mov %%fs:0, %0; mov %%fs:16, %1" : "=r"(pointer), "=r"(self));
	return pointer && pointer == self;
#else
	void *const *pointer = __builtin_thread_pointer();

	return pointer && *pointer;
#endif
}

/*
 * A child that shares this thread's memory and TLS must only trap, and so must
 * its parent while the child lives. This suspends the thread if a clone with
 * @flags makes such a child. If it returns true, the parent waits for the
 * child, and the caller must resume the thread afterwards.
 */
memsc_hidden bool thread_suspend_for_clone(unsigned long flags);

/* Reviews the calling thread. */
static inline bool thread_is_to_forward(void)
{
	return !preload_thread.suspended && !memsc_policy_review(&preload_thread);
}

static inline void thread_resume(void)
{
	preload_thread.suspended--;
}

#endif
