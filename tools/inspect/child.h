/* SPDX-License-Identifier: MIT */
/* Runs a command to its end, and times it. */
#ifndef MEMSC_TOOLS_CHILD_H
#define MEMSC_TOOLS_CHILD_H

#include <sched.h>
#include <stdbool.h>

enum child_output {
	OUTPUT_DISCARDED,
	OUTPUT_ERRORS_KEPT,
	OUTPUT_SHOWN, /* on our stderr, so that our stdout has only the report */
};

struct child {
	char **arguments;
	char **variables; /* null-terminated; "NAME=VALUE" sets one, and "NAME" removes it */
	const char *input; /* null for /dev/null */
	const cpu_set_t *cpus; /* null to inherit them */
	enum child_output output;
};

struct ending {
	int status; /* as from wait() */
	double wall, cpu; /* seconds */
	char *errors; /* the end of its stderr, if that was kept; otherwise "" */
	int interruption; /* a signal that told us to end, and was passed on; or 0 */
};

/* After an interruption, the caller cleans up and then raises the signal. */
struct ending child_run(const struct child *child);

/* Such as "exited with status 3". */
char *ending_text(const struct ending *ending);

#endif
