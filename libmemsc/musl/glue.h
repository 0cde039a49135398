/* SPDX-License-Identifier: MIT */
/*
 * What the patches in libc-patches/ call. Nearly every file of musl includes
 * this one, so it includes little, and hides the router's types.
 */
#ifndef MEMSC_GLUE_H
#define MEMSC_GLUE_H

#include <sys/syscall.h>

#include "fastpath.h"

/* Room for a struct memsc_host in musl's struct pthread. */
#define MEMSC_THREAD_WORDS 20

/* From memsc_traits.h, which needs the kernel's headers. */
#define MEMSC_GLUE_CALLS 512
#define MEMSC_GLUE_PATHS (3 << 5)
#define MEMSC_GLUE_HOOK (1 << 14)

#pragma GCC visibility push(hidden)

extern const unsigned short memsc_call_traits[MEMSC_GLUE_CALLS];
extern const char *memsc_exe;

/*
 * Nonzero if musl may make the call as it always has. With M:N threads it never
 * may, since those keep the device open.
 */
static inline __attribute__((always_inline)) int __memsc_traps(long nr)
{
	unsigned int traits;

	if ((unsigned long)nr >= MEMSC_GLUE_CALLS)
		return 0;
	traits = memsc_call_traits[nr];
	if (__builtin_expect(traits & (MEMSC_GLUE_HOOK | MEMSC_GLUE_PATHS), 0) &&
	    ((traits & MEMSC_GLUE_HOOK) || memsc_exe))
		return 0;
	return memsc_fastpath_traps();
}

/* The same for a cancellation point. None is a hook, and only the opens have paths. */
static inline __attribute__((always_inline)) int __memsc_traps_cp(long nr)
{
#ifdef SYS_open
	if (__builtin_expect(nr == SYS_open, 0) && memsc_exe)
		return 0;
#endif
	if (__builtin_expect(nr == SYS_openat, 0) && memsc_exe)
		return 0;
	return memsc_fastpath_traps();
}

void __memsc_init(char **envp);

/* The loader, run as a command, has opened as @fd the program that executing @path starts. */
void __memsc_loaded(const char *path, int fd);

/* Any system call that is not a cancellation point. */
long __memsc_syscall(long nr, long a0, long a1, long a2, long a3, long a4, long a5);

/* A cancellation point. @trap is musl's own, which tests @cancel. */
typedef long __memsc_trap_fn(volatile void *cancel, long nr, long a0, long a1, long a2, long a3,
			     long a4, long a5);
long __memsc_syscall_cp(volatile int *cancel, long nr, const long args[6], __memsc_trap_fn *trap);

/* Before a vfork. Returns 0, or the error with which that is to fail. */
long __memsc_suspend(void);
void __memsc_resume(void);
long __memsc_vfork_return(long result);
void __memsc_thread_exit(void *stack, unsigned long size);

/* For M:N threads. Without them, these do what musl would. */
int __memsc_clone_thread(int (*function)(void *), void *stack, int flags, void *argument, int *tid,
			 void *thread_pointer, volatile int *clear_tid);
int __memsc_kernel_tid(void);
/* These two return nonzero if they have done the work. */
int __memsc_synccall(void (*function)(void *), void *argument);
int __memsc_thread_name(void *thread, char *name, int set);

enum memsc_spin_lock_event {
	MEMSC_SPIN_LOCK_BUSY,
	MEMSC_SPIN_LOCK_TAKEN,
	MEMSC_SPIN_LOCK_RELEASED,
};

/* Null until the scheduler has started. */
extern void (*memsc_spin_lock_watcher)(enum memsc_spin_lock_event event);

static inline void __memsc_spin_lock(enum memsc_spin_lock_event event)
{
	if (__builtin_expect(!!memsc_spin_lock_watcher, 0))
		memsc_spin_lock_watcher(event);
}

#pragma GCC visibility pop

#endif
