/* SPDX-License-Identifier: MIT */
/* memsc stat --per-thread: each thread's CPU time and perf events, wherever its work has run. */
#ifndef MEMSC_TOOLS_PER_THREAD_H
#define MEMSC_TOOLS_PER_THREAD_H

#include <sys/types.h>

#include "events.h"

struct per_thread {
	bool wanted;
	struct events events;
	pid_t pid;
	char **command; /* or null, for @pid */
};

/* Takes the operands if the report is wanted, and returns whether it is. Dies on bad ones. */
bool per_thread_takes(struct per_thread *request, char **operands);

/*
 * Reports on a process and its descendants @count times, or with 0 until it ends; or once on the
 * whole of a command's run. Returns the exit status.
 */
int per_thread_stat(const struct per_thread *request, double interval, long count, bool json);

#endif
