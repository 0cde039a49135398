/* SPDX-License-Identifier: MIT */
/* What the module did for a process in one interval of `memsc stat`, and its two forms of report. */
#ifndef MEMSC_TOOLS_ACTIVITY_H
#define MEMSC_TOOLS_ACTIVITY_H

#include <stddef.h>

#include "memsc_abi.h"

struct activity {
	struct memsc_stat total; /* at the end of the interval */
	struct memsc_stat change; /* only its counters mean anything */
	char *command;
};

/* Prints at most @most of the processes, and says if that leaves any out. */
void activities_print(const struct activity *list, size_t count, double seconds, size_t most);

void activities_print_json(const struct activity *list, size_t count, double seconds);

#endif
