/* SPDX-License-Identifier: GPL-2.0 */
/* The steps that wait without a thread: I/O on a pipe or socket, and poll() without a timeout. */
#ifndef MEMSC_ASYNC_H
#define MEMSC_ASYNC_H

#include "job.h"

enum memsc_bounce memsc_async_begin(struct memsc_job *job, const struct memsc_entry *call,
				    unsigned int traits);
enum memsc_state memsc_async_run(struct memsc_job *job, const struct memsc_entry *call,
				 bool checked, long *result);

static inline bool memsc_is_untimed_poll(const struct memsc_entry *call)
{
#ifdef __NR_poll
	return call->nr == __NR_poll && (int)call->args[2] < 0;
#else
	return false;
#endif
}

static inline bool memsc_is_child_wait(const struct memsc_entry *call)
{
	return call->nr == __NR_wait4 || call->nr == __NR_waitid;
}

#endif
