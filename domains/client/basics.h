/* SPDX-License-Identifier: MIT */
/*
 * What every file of the client needs. The client runs in the middle of the C library, and so calls
 * none of it, and uses no vector register. Its functions return -errno.
 */
#ifndef MEMSC_DOMAIN_BASICS_H
#define MEMSC_DOMAIN_BASICS_H

#include <errno.h>
#include <limits.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

#include "calls.h"
#include "clock.h"
#include "settings.h"
#include "text.h"

/* In place of a result: the call is none of a domain's, and is to trap. No errno has this value. */
#define LOCAL (-4095L)
/* Another: the call has had no effect, and is to be made again after the postponed handlers. */
#define REPEAT (-4094L)

#ifndef __NR_fchmodat2
#define __NR_fchmodat2 452
#endif

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define min(a, b) ((a) < (b) ? (a) : (b))

/* Reads a field of the shared memory exactly once. */
#define read_once(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

/*
 * Whether a pointer is into the first page or the kernel's half of the address space. It is as bad in
 * a server, so it can be passed on for the domain's kernel to judge.
 */
static inline bool is_bad(const void *pointer)
{
	return (long)pointer < 4096;
}

/* The compiler cannot see through this copy, and so never reads its source a second time. */
static inline void copy_bytes(void *to, const void *from, size_t size)
{
	__asm__ __volatile__("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

/* Zeroed private memory, or null. */
static inline void *map_memory(size_t size)
{
	long memory = memsc_trap(__NR_mmap, 0, size, PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return memsc_failed(memory) ? NULL : (void *)memory;
}

static inline __u64 trap_for_time(void)
{
	struct timespec now = { 0 };

	memsc_trap(__NR_clock_gettime, CLOCK_MONOTONIC, &now);
	return memsc_nanoseconds(&now);
}

/* For a wait on another thread that is rare and short. */
static inline void pause_briefly(void)
{
	memsc_trap(__NR_nanosleep, &(struct timespec){ .tv_nsec = 20 * MEMSC_MICROSECOND }, 0);
}

/* Prints "memsc: SUBJECT: PROBLEM". */
static inline void complain(const char *subject, const char *problem)
{
	char line[512];
	struct memsc_text text = { line, line + sizeof(line) };

	memsc_put(&text, "memsc: ");
	memsc_put_trimmed(&text, subject, sizeof(line) / 2);
	memsc_put(&text, ": ");
	memsc_put(&text, problem);
	memsc_put_char(&text, '\n');
	memsc_trap(__NR_write, 2, line, text.at - line);
}

static inline _Noreturn void give_up(const char *subject, const char *problem)
{
	complain(subject, problem);
	for (;;)
		memsc_trap(__NR_exit_group, EXIT_TROUBLE);
}

/* The value of the variable that @start names, with its "=", or null. */
static inline const char *find_variable(char *const *envp, const char *start)
{
	while (*envp && !memsc_after(*envp, start))
		envp++;
	return *envp ? memsc_after(*envp, start) : NULL;
}

#endif
