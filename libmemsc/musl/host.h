/* SPDX-License-Identifier: MIT */
/*
 * memsc's part of a musl thread, and all that the scheduler uses of musl's private side. No file in
 * libmemsc/threads/ includes another private header, or looks inside a struct pthread.
 */
#ifndef MEMSC_HOST_H
#define MEMSC_HOST_H

#include "ksigaction.h"
#include "pthread_impl.h"
#include "route.h"

/* musl's own signals: for setuid() and the like, for timers, and for pthread_cancel(). */
#define HOST_BROADCAST_SIGNAL SIGSYNCCALL
#define HOST_TIMER_SIGNAL SIGTIMER
#define HOST_CANCEL_SIGNAL SIGCANCEL
/* The futex that guards the list of threads. An exiting thread has the kernel release it. */
#define HOST_LIST_LOCK (&__thread_list_lock)

/* What each struct pthread holds for memsc. */
struct memsc_host {
	struct memsc_thread route;
	struct memsc_fiber *fiber; /* null unless the scheduler has the thread */
	unsigned char handled; /* not in the fiber, which a handler that forks leaves behind */
};

_Static_assert(sizeof(struct memsc_host) <= MEMSC_THREAD_WORDS * sizeof(long),
	       "raise MEMSC_THREAD_WORDS");

#define host_self() __pthread_self()
#define host_of(thread) ((struct memsc_host *)(thread)->memsc)
#define this_host() host_of(host_self())
#define this_thread() (&this_host()->route)
#define has_fiber() memsc_unlikely(this_host()->fiber)

/* Where musl keeps a thread's id. pthread_exit() clears it. */
#define host_tid(thread) (&(thread)->tid)
#define host_has_robust_list(thread) ((thread)->robust_list.off != 0)
/* It includes a thread that pthread_create() is about to start. */
#define host_thread_count() (libc.threads_minus_1 + 1)

/* A program may define the public names of these functions for itself. */
#define host_sigaction __libc_sigaction
#define host_getauxval __getauxval
/* Ends the calling thread by way of the router or the scheduler. */
#define host_exit(code) __syscall(SYS_exit, code)
/* Ends the calling kernel thread, and unmaps its stack. */
#define host_exit_unmapping __unmapself

/* In a static program, loads the client of a service domain if asked to. The main thread may move. */
hidden void __memsc_join_domains(char **envp);

/* musl's __clone(), without the router's work around it. */
hidden int __clone_unrouted(int (*function)(void *), void *stack, int flags, void *argument, ...);

/* Makes zeroed memory fit to be the thread pointer of code that uses no thread-local storage. */
static inline void host_init_thread(struct pthread *thread)
{
	thread->self = thread;
	thread->canary = host_self()->canary;
}

#endif
