/* SPDX-License-Identifier: MIT */
/*
 * M:N threads for the patched musl. docs/threads.md has the design; this is all
 * that the glue needs to know. The scheduler is reached through a pointer, so
 * that a static program without threads does not contain it.
 */
#ifndef MEMSC_FIBERS_H
#define MEMSC_FIBERS_H

#include "calls.h"
#include "glue.h"
#include "host.h"

/* A system call, as musl makes it. */
struct memsc_syscall {
	long nr;
	const long *args;
	/* Both null, unless this is a cancellation point. */
	volatile int *cancel;
	__memsc_trap_fn *trap;
};

/* Each of these is for a thread whose @fiber is set. */
struct memsc_threads {
	long (*call)(const struct memsc_syscall *call);
	/* Ends the thread and unmaps its stack. Returns only in an ordinary thread. */
	void (*exit)(void *stack, size_t size);
	/* Gives the thread a kernel thread of its own, and returns that one's id. */
	int (*bind)(void);
	/* Runs a function in every kernel thread. False if threads are ordinary. */
	bool (*broadcast)(void (*function)(void *), void *argument);
	/* Sets or gets a thread's name. False if the kernel keeps that. */
	bool (*name)(struct pthread *thread, char name[16], bool set);
};

extern memsc_hidden const struct memsc_threads *memsc_threads;

/* What clone() does for pthread_create(). */
struct memsc_new_thread {
	int (*function)(void *argument);
	void *argument;
	void *stack;
	struct pthread *thread;
	volatile int *clear_tid;
};

/* Returns the new thread's id, or -errno, or 0 if it is to be an ordinary one. */
memsc_hidden int memsc_threads_create(const struct memsc_new_thread *new);

static inline long memsc_syscall_trap(const struct memsc_syscall *call)
{
	const long *args = call->args;

	if (call->trap)
		return call->trap(call->cancel, call->nr, args[0], args[1], args[2], args[3],
				  args[4], args[5]);
	return memsc_trap_array(call->nr, args);
}

/* Makes the call as an ordinary thread does. */
static inline long memsc_syscall_route(const struct memsc_syscall *call)
{
	long result;

	if (memsc_route(this_thread(), call->nr, call->args, call->cancel, &result))
		return result;
	return memsc_syscall_trap(call);
}

#endif
