/* SPDX-License-Identifier: MIT */
/*
 * The fast-path test, which lets a call trap without passing the router. It counts
 * down the thread's back-off, and is only for calls without MEMSC_T_HOOK. The
 * preload library has it in assembly code too. Nearly every file of musl
 * includes this one, so it includes nothing.
 */
#ifndef MEMSC_FASTPATH_H
#define MEMSC_FASTPATH_H

/*
 * The distance from the thread pointer to the thread's @backoff. It is zero
 * while the router must see every call: before it has started, while it counts
 * calls, forwards or defers sends, and under the scheduler of --threads.
 */
extern __attribute__((visibility("hidden"))) long memsc_fastpath_offset;

/* Nonzero if the host may trap at once. */
static inline __attribute__((always_inline)) int memsc_fastpath_traps(void)
{
	long offset = __atomic_load_n(&memsc_fastpath_offset, __ATOMIC_RELAXED);
	int expired;

	if (__builtin_expect(!offset, 0))
		return 0;
#ifdef __x86_64__
	/* In C, the thread pointer could be loaded before the test, when there may be none. */
	__asm__ __volatile__("decl %%fs:(%1)" : "=@ccs"(expired) : "r"(offset) : "memory");
#else
	expired = --*(int *)((char *)__builtin_thread_pointer() + offset) < 0;
#endif
	return __builtin_expect(!expired, 1);
}

#endif
