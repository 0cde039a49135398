/* SPDX-License-Identifier: MIT */
/*
 * x86 shadow stacks. The processor keeps a second copy of each return address,
 * and faults if a return finds the two different. The instructions here do
 * nothing in a thread that has no shadow stack.
 */
#ifndef MEMSC_SHADOW_H
#define MEMSC_SHADOW_H

/* The top of the thread's shadow stack, or null. */
static inline __attribute__((always_inline)) void *const *memsc_shadow_stack(void)
{
	void *const *top = 0;

#ifdef __x86_64__
	__asm__ __volatile__("rdsspq %0" : "+r"(top));
#endif
	return top;
}

/* Drops the entries of the frames below the one that returns to @address. */
static inline __attribute__((always_inline)) void memsc_shadow_stack_unwind(const void *address)
{
	for (void *const *top = memsc_shadow_stack(); top && *top != address; top++) {
#ifdef __x86_64__
		__asm__ __volatile__("incsspq %0" : : "r"(1L) : "memory");
#endif
	}
}

#endif
