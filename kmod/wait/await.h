/* SPDX-License-Identifier: GPL-2.0 */
/* An unordered poll() without a timeout waits on its files' queues, and holds no thread. */
#ifndef MEMSC_AWAIT_H
#define MEMSC_AWAIT_H

#include <asm/unistd.h>

#include "memsc_abi.h"
#include "watch.h"

struct memsc_await {
	/* One for each of the call's descriptors. That for a negative one has no file. */
	struct memsc_watch *watches; /* NULL unless the job's current step is such a poll */
	unsigned int count;
	bool armed; /* it has looked at its files */
	bool too_many_queues;
	struct memsc_watch only; /* most polls need no allocation */
};

enum memsc_bounce memsc_await_begin(struct memsc_job *job, const struct memsc_entry *call);
enum memsc_bounce memsc_await_begin_on(struct memsc_job *job, const struct pollfd *files,
				       unsigned int count);
enum memsc_state memsc_await_run(struct memsc_job *job, const struct memsc_entry *call,
				 long *result);

static inline bool memsc_await_suits(const struct memsc_entry *call)
{
#ifdef __NR_poll
	return call->nr == __NR_poll && (int)call->args[2] < 0;
#else
	return false;
#endif
}

#endif
