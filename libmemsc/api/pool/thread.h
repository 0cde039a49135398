/* SPDX-License-Identifier: MIT */
/* Helper threads, and their signals. Nothing here sets errno or is a cancellation point. */
#ifndef MEMSC_THREAD_H
#define MEMSC_THREAD_H

#include <linux/types.h>
#include <pthread.h>

#include "arch.h"

/* Starts a detached thread that takes none of the program's signals. */
memsc_hidden bool memsc_thread_start(void *(*main)(void *), void *argument);

/* A helper's first act. Returns its thread ID. */
memsc_hidden int memsc_thread_begin(const char *name);

/* Makes a helper's call fail with EINTR if it is blocked now. */
memsc_hidden void memsc_thread_interrupt(int tid);

/* False if the thread is running, or waiting for a CPU. */
memsc_hidden bool memsc_thread_is_blocked(int tid);

/* Sends a SIGPIPE or SIGXFSZ that the calling helper has earned to @tid. True if there was one. */
memsc_hidden bool memsc_pass_signals_on(int tid);

memsc_hidden int memsc_current_cpu(void);

memsc_hidden void memsc_cond_init(pthread_cond_t *cond);

/* False once @deadline has passed. */
memsc_hidden bool memsc_cond_wait(pthread_cond_t *cond, pthread_mutex_t *lock, __u64 deadline);

#endif
