/* SPDX-License-Identifier: MIT */
/* What /proc says of a process. */
#ifndef MEMSC_TOOLS_SUBJECT_H
#define MEMSC_TOOLS_SUBJECT_H

#include <stdbool.h>
#include <sys/types.h>

#include "settings.h"

struct subject {
	pid_t pid;
	const char *directory; /* in /proc */
	const char *name; /* "this process" or "process 12" */
	const char *status; /* its file of that name; null if there is no such process */
};

/* @pid is 0 for this process. */
struct subject subject_of(pid_t pid);

/* The value of a line of the status file, or "". */
char *subject_field(const struct subject *subject, const char *name);

enum mapping {
	MAPS_RING = 1,
	MAPS_TRIGGER = 2,
	MAPS_OUTBOX = 4,
};

/* What the subject has mapped from the device. Nothing, if that cannot be read. */
unsigned int subject_mappings(const struct subject *subject);

bool subject_is_filtered(const struct subject *subject);

/* As memsc_setting_parse(), for its environment. A server may have written its title over that. */
int subject_setting(const struct subject *subject, enum memsc_setting setting);

#endif
