/* SPDX-License-Identifier: MIT */
/* Runs a command to its end, and times it. */
#ifndef MEMSC_TOOLS_CHILD_H
#define MEMSC_TOOLS_CHILD_H

#include <sched.h>
#include <signal.h>
#include <stdbool.h>

enum child_output {
	OUTPUT_DISCARDED,
	OUTPUT_ERRORS_KEPT,
	OUTPUT_KEPT, /* stdout too */
	OUTPUT_SHOWN, /* on our stderr, so that our stdout has only the report */
};

struct child {
	char **arguments;
	char **variables; /* null-terminated; "NAME=VALUE" sets one, and "NAME" removes it */
	const char *input; /* null for /dev/null */
	bool keeps_input; /* it has ours instead */
	const cpu_set_t *cpus; /* null to inherit them */
	enum child_output output;
};

struct ending {
	int status; /* as from wait() */
	double wall, cpu; /* seconds */
	char *errors; /* the end of the output that was kept; otherwise "" */
	int interruption; /* a signal that told us to end, and was passed on; or 0 */
};

/* After an interruption, the caller cleans up and then raises the signal. */
struct ending child_run(const struct child *child);

/* The rest is for those who wait for a child in their own way. */

/*
 * Blocks SIGCHLD, and those requests to end that this process was not told to ignore. They go into
 * @signals, and the former mask into @mask.
 */
void child_block_signals(sigset_t *signals, sigset_t *mask);

/* A file for the output that is to be kept, or -1 if none is. */
int child_open_log(const struct child *child);

/* The last @most bytes of that, from malloc(), with a space for each zero. It is closed. */
char *child_close_log(int log, size_t most);

/* Enough for an error message. */
#define CHILD_LOG_END 2048

pid_t child_start(const struct child *child, int log, const sigset_t *mask);

/* Such as "exited with status 3". */
char *ending_text(const struct ending *ending);

#endif
