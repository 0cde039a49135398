/* SPDX-License-Identifier: MIT */
/* The two instructions that the ring client needs from the machine. */
#ifndef MEMSC_ARCH_H
#define MEMSC_ARCH_H

#include <asm/unistd.h>
#include <stdbool.h>

#define memsc_hidden __attribute__((visibility("hidden")))
#define memsc_likely(x) __builtin_expect(!!(x), 1)
#define memsc_unlikely(x) __builtin_expect(!!(x), 0)

#ifndef __x86_64__
#error "memsc supports x86-64 only"
#endif

/* A system call that passes no router and leaves errno alone. */
static inline long memsc_trap6(long nr, long a0, long a1, long a2, long a3, long a4, long a5)
{
	register long r10 __asm__("r10") = a3;
	register long r8 __asm__("r8") = a4;
	register long r9 __asm__("r9") = a5;
	long result;

	__asm__ __volatile__("syscall"
			     : "=a"(result)
			     : "a"(nr), "D"(a0), "S"(a1), "d"(a2), "r"(r10), "r"(r8), "r"(r9)
			     : "rcx", "r11", "memory");
	return result;
}

static inline void memsc_pause(void)
{
	__asm__ __volatile__("pause" ::: "memory");
}

#define memsc_trap_padded(nr, a0, a1, a2, a3, a4, a5, ...) \
	memsc_trap6(nr, (long)(a0), (long)(a1), (long)(a2), (long)(a3), (long)(a4), (long)(a5))
/* memsc_trap(nr, up to six integers or pointers) */
#define memsc_trap(...) memsc_trap_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline bool memsc_failed(long result)
{
	return (unsigned long)result > -4096UL;
}

#endif
