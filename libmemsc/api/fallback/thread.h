/* SPDX-License-Identifier: MIT */
/* Helper threads, and their signals. Nothing here sets errno or is a cancellation point. */
#ifndef MEMSC_THREAD_H
#define MEMSC_THREAD_H

#include <linux/types.h>
#include <pthread.h>
#include <signal.h>

#include "arch.h"

/* Starts a detached thread that takes none of the program's signals. */
memsc_hidden bool memsc_thread_start(pthread_t *thread, void *(*main)(void *), void *argument);

/* A helper's first act. */
memsc_hidden void memsc_thread_begin(const char *name);

memsc_hidden void memsc_thread_signal(int tid, int signal);

/* Makes a helper's call fail with EINTR if it is blocked now. */
memsc_hidden void memsc_thread_interrupt(int tid);

struct memsc_alarm {
	int timer;
	unsigned long unblocked; /* the signals that it has unblocked */
};

/* Interrupts the calling thread's calls from @delay on, again and again. False if there is no timer. */
memsc_hidden bool memsc_alarm_start(struct memsc_alarm *alarm, __u64 delay);
memsc_hidden void memsc_alarm_stop(const struct memsc_alarm *alarm);

/*
 * Makes a call on any thread, and interrupts it if it waits for more than a moment. False if there
 * is no timer for that, and the call has not been made.
 */
memsc_hidden bool memsc_call_briefly(long nr, const long args[6], long *result);

#define MEMSC_RAISED_SIGNALS (1UL << (SIGPIPE - 1) | 1UL << (SIGXFSZ - 1))

/* Takes a SIGPIPE or SIGXFSZ that the calling thread has raised, and blocks. Returns it, or 0. */
memsc_hidden int memsc_take_raised_signal(void);

/* Blocks SIGPIPE for the calling thread, or unblocks it. Returns whether it was blocked. */
memsc_hidden bool memsc_block_sigpipe(bool block);

memsc_hidden int memsc_current_cpu(void);

memsc_hidden void memsc_cond_wait(pthread_cond_t *cond, pthread_mutex_t *lock);

#endif
