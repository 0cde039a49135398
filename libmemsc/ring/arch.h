/* SPDX-License-Identifier: MIT */
/* The few instructions that the ring client needs from the machine. */
#ifndef MEMSC_ARCH_H
#define MEMSC_ARCH_H

#include <asm/unistd.h>
#include <stdbool.h>

#define memsc_hidden __attribute__((visibility("hidden")))
#ifdef __SANITIZE_THREAD__
/* Inlined into a function that ThreadSanitizer skips, a release would be hidden from it. */
#define memsc_inline static inline
#else
/* Under an emulator each call and return costs as much as the rest of a fast path. */
#define memsc_inline static inline __attribute__((always_inline))
#endif
#define memsc_likely(x) __builtin_expect(!!(x), 1)
#define memsc_unlikely(x) __builtin_expect(!!(x), 0)

/* For libmemsc, whose own calls the client of a service domain must see too. */
#ifdef MEMSC_DIVERTIBLE
#include "divert.h"

memsc_hidden __attribute__((cold)) long memsc_trap_diverted(long a0, long a1, long a2, long a3,
							    long a4, long a5, long nr);
#endif

#define MEMSC_CPU_UNKNOWN 0x7fffffff

/*
 * memsc_trap6() is a system call that passes no router and leaves errno alone.
 * memsc_cpu_guess() tells where the thread runs, without entering the kernel.
 * memsc_ask_valgrind() is valgrind's client request, which does nothing on a real CPU.
 */
#if defined(__x86_64__)

static inline long memsc_trap6(long nr, long a0, long a1, long a2, long a3, long a4, long a5)
{
#ifdef MEMSC_DIVERTIBLE
	if (memsc_unlikely(memsc_in_domain()))
		return memsc_trap_diverted(a0, a1, a2, a3, a4, a5, nr);
#endif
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

/* It is faster than mfence, and ThreadSanitizer refuses the compiler's own fence. */
static inline void memsc_full_barrier(void)
{
	__asm__ __volatile__("lock; addl $0, -4(%%rsp)" ::: "cc", "memory");
}

/* The thread's rights to protection keys. This faults on a processor that has none. */
static inline unsigned int memsc_key_rights(void)
{
	unsigned int rights;

	__asm__ __volatile__("rdpkru" : "=a"(rights) : "c"(0) : "rdx");
	return rights;
}

/* Linux keeps the number in a segment's limit. Unlike rdtscp, this cannot fault. */
static inline int memsc_cpu_guess(void)
{
	const unsigned int segment = 15 * 8 + 3, cpu_mask = 0xfff;
	unsigned int limit = ~0U;

	__asm__ __volatile__("lsl %1, %0" : "+r"(limit) : "r"(segment) : "cc");
	return limit == ~0U ? MEMSC_CPU_UNKNOWN : (int)(limit & cpu_mask);
}

/* Loads a byte while @argument is in the register of a function's first argument. */
static inline void memsc_load_with_argument(const char *address, void *argument)
{
	__asm__ __volatile__("cmpb $0, (%0)" : : "r"(address), "D"(argument) : "cc", "memory");
}

static inline unsigned long memsc_ask_valgrind(const unsigned long request[6])
{
	unsigned long answer = 0;

	__asm__ __volatile__("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi\n\t"
			     "xchgq %%rbx, %%rbx"
			     : "+d"(answer)
			     : "a"(request)
			     : "cc", "memory");
	return answer;
}

/* The string instruction takes as long to start as a loop does for this many words. */
#define MEMSC_STRING_WORDS 16

static inline void memsc_copy_words(char *to, const char *from, unsigned long count)
{
	if (count >= MEMSC_STRING_WORDS) {
		__asm__ __volatile__("rep movsq" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
		return;
	}
	while (count--)
		__builtin_memcpy(to + 8 * count, from + 8 * count, 8);
}

#elif defined(__aarch64__)

static inline long memsc_trap6(long nr, long a0, long a1, long a2, long a3, long a4, long a5)
{
	register long x8 __asm__("x8") = nr;
	register long x0 __asm__("x0") = a0;
	register long x1 __asm__("x1") = a1;
	register long x2 __asm__("x2") = a2;
	register long x3 __asm__("x3") = a3;
	register long x4 __asm__("x4") = a4;
	register long x5 __asm__("x5") = a5;

	__asm__ __volatile__("svc 0"
			     : "+r"(x0)
			     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			     : "memory");
	return x0;
}

/* The module counts a ring's spins in these. On most cores, yield takes no time. */
static inline void memsc_pause(void)
{
	__asm__ __volatile__("isb" ::: "memory");
}

static inline void memsc_full_barrier(void)
{
	__asm__ __volatile__("dmb ish" ::: "memory");
}

/* The module never asks for them here. */
static inline unsigned int memsc_key_rights(void)
{
	return 0;
}

static inline int memsc_cpu_guess(void)
{
	return MEMSC_CPU_UNKNOWN;
}

static inline void memsc_load_with_argument(const char *address, void *argument)
{
	register void *x0 __asm__("x0") = argument;

	__asm__ __volatile__("ldrb wzr, [%0]" : : "r"(address), "r"(x0) : "memory");
}

static inline unsigned long memsc_ask_valgrind(const unsigned long request[6])
{
	register unsigned long x3 __asm__("x3") = 0;
	register const unsigned long *x4 __asm__("x4") = request;

	__asm__ __volatile__("ror x12, x12, #3; ror x12, x12, #13\n\t"
			     "ror x12, x12, #51; ror x12, x12, #61\n\t"
			     "orr x10, x10, x10"
			     : "+r"(x3)
			     : "r"(x4)
			     : "memory");
	return x3;
}

static inline void memsc_copy_words(char *to, const char *from, unsigned long count)
{
#pragma GCC unroll 4
	for (; count; count--, to += 8, from += 8)
		__builtin_memcpy(to, from, 8);
}

#else
#error "memsc supports x86-64 and arm64 only"
#endif

#define memsc_trap_padded(nr, a0, a1, a2, a3, a4, a5, ...) \
	memsc_trap6(nr, (long)(a0), (long)(a1), (long)(a2), (long)(a3), (long)(a4), (long)(a5))
/* memsc_trap(nr, up to six integers or pointers) */
#define memsc_trap(...) memsc_trap_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* Polls one struct pollfd without waiting. */
static inline long memsc_poll_now(void *file)
{
#ifdef __NR_poll
	return memsc_trap(__NR_poll, file, 1, 0);
#else
	long no_time[2] = { 0 };

	return memsc_trap(__NR_ppoll, file, 1, no_time);
#endif
}

#ifdef __NR_access
#define MEMSC_NR_ACCESS __NR_access
#else
#define MEMSC_NR_ACCESS __NR_faccessat
#endif

/* @path must be absolute. */
static inline long memsc_access(const char *path, int mode)
{
#ifdef __NR_access
	return memsc_trap(__NR_access, path, mode);
#else
	return memsc_trap(__NR_faccessat, -1, path, mode);
#endif
}

/* The kernel's fcntl.h clashes with a C library's, so the flags are O_RDONLY | O_CLOEXEC by value. */
static inline long memsc_open_to_read(const char *absolute_path)
{
	return memsc_trap(__NR_openat, -100 /* AT_FDCWD */, absolute_path, 02000000);
}

/* Reads the start of a small file, and closes it. @fd is the result of opening it, or -errno. */
static inline long memsc_read_and_close(long fd, void *buffer, unsigned long size)
{
	long result = fd;

	if (fd >= 0) {
		result = memsc_trap(__NR_read, fd, buffer, size);
		memsc_trap(__NR_close, fd);
	}
	return result;
}

#define MEMSC_VALGRIND_IS_RUNNING 0x1001

static inline bool memsc_under_valgrind(void)
{
	static const unsigned long request[6] = { MEMSC_VALGRIND_IS_RUNNING };

	return memsc_ask_valgrind(request);
}

static inline bool memsc_failed(long result)
{
	return (unsigned long)result > -4096UL;
}

#endif
