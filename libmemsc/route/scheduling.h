/* SPDX-License-Identifier: MIT */
/* All that the router offers a scheduler of M:N threads, beyond what route.h offers every host. */
#ifndef MEMSC_SCHEDULING_H
#define MEMSC_SCHEDULING_H

#include "route.h"
#include "stats.h"

/* What the user has asked of the scheduler. */
struct memsc_scheduling {
	unsigned int threads; /* the most that may run at a time */
	bool one_per_cpu; /* and no more than the process has CPUs */
	bool always; /* use workers even where they compete with the program */
	bool spin; /* never sleep while idle */
	bool counts; /* calls are counted */
};

/* Keeps signal handlers out of the scheduler's code. False if @stub's is not to run now. */
typedef bool memsc_admit_fn(int signal, void *info, void *context, const void *stub);
/* Tells the scheduler that a handler has returned. */
typedef void memsc_handled_fn(int signal, void *context, bool restarts);

/* Whether the user has asked for M:N threads. */
memsc_hidden bool memsc_scheduling_wanted(void);

/*
 * For a process's only thread, which is about to create another. Calls @start if the process may
 * use the module, and keeps a seccomp filter from being installed meanwhile.
 */
memsc_hidden void memsc_scheduling_start(struct memsc_thread *thread,
					 void (*start)(const struct memsc_scheduling *settings));

memsc_hidden void memsc_scheduling_guard_signals(memsc_admit_fn *admit, memsc_handled_fn *handled);

/*
 * The router's own work around a call that the scheduler is about to make. True if that has made
 * the call, and stored its @result. Only calls with MEMSC_T_HOOK or MEMSC_T_COMMAND need it, and
 * close() while calls are counted.
 */
memsc_hidden bool memsc_scheduling_hook(struct memsc_thread *thread, long nr, const long args[6],
					long *result);

/* Counts a call that the scheduler has made. @outcome is an enum memsc_outcome, or a bounce. */
memsc_hidden void memsc_scheduling_count(struct memsc_thread *thread, long nr,
					 unsigned int outcome);

/* Waits until the workers that served only this thread are gone. */
memsc_hidden void memsc_scheduling_retire_workers(void);

#endif
