/* SPDX-License-Identifier: MIT */
/* The checks of `memsc doctor`. Each prints its findings. */
#ifndef MEMSC_TOOLS_CHECKS_H
#define MEMSC_TOOLS_CHECKS_H

#include <stdbool.h>
#include <sys/types.h>

#include "memsc_abi.h"

/* The process that is examined: the one that was named, or else the doctor itself. */
struct subject {
	pid_t pid;
	const char *directory; /* in /proc */
	const char *name; /* "this process" or "process 12" */
	const char *status; /* its file of that name */
};

/* The value of a line of the status file, or "". */
char *subject_field(const struct subject *subject, const char *name);

enum mapping {
	MAPS_RING = 1,
	MAPS_TRIGGER = 2,
	MAPS_OUTBOX = 4,
};

/* What the subject has mapped from the device. Nothing, if that cannot be read. */
unsigned int subject_mappings(const struct subject *subject);

/* Whether this process can use the module. If so, it fills @info. */
bool check_module(struct memsc_info *info);

void check_cores(const struct subject *subject, const struct memsc_info *info);
void check_policy(void);

/* Whether the subject's cpuset has a dedicated core. */
bool has_dedicated_core(const struct subject *subject, const struct memsc_info *info);

/* Whether the module's settings and the subject's limits let its sends be deferred. */
void check_sends(const struct subject *subject, const struct memsc_info *info);

/* Forwards a call from a child, which has this process's filters and tracers. */
void check_forwarding(void);

/* Whether the preload library can rewrite the system's glibc. */
void check_glibc(void);

void check_program(char *name);
void check_process(const struct subject *subject);

/* What the module has counted for the process, if that has a ring or an outbox. */
void check_counts(const struct subject *subject);

#endif
