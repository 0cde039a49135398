/* SPDX-License-Identifier: MIT */
/*
 * Counts the system calls that each process makes by trapping, which the module never sees. A BPF
 * program on the kernel's tracepoint sys_enter does that, so it costs nothing once the watcher ends.
 */
#ifndef MEMSC_TOOLS_TRAPS_H
#define MEMSC_TOOLS_TRAPS_H

#include <sys/types.h>

#include "ranking.h"

struct trap_snapshot {
	struct trap_count *counts; /* from malloc() */
	size_t count;
};

/* Starts counting, until this process ends. Returns null, or why it cannot. */
const char *traps_start(void);

/* The counts since then. There are none if counting has not started. */
struct trap_snapshot traps_take(void);

/* The traps of process @pid between two snapshots. */
struct call_counts traps_between(const struct trap_snapshot *start, const struct trap_snapshot *end,
				 pid_t pid);

#endif
