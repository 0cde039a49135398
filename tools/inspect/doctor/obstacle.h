/* SPDX-License-Identifier: MIT */
/* The remedies for the reasons, each an enum memsc_outcome, for which calls trap. */
#ifndef MEMSC_TOOLS_OBSTACLE_H
#define MEMSC_TOOLS_OBSTACLE_H

#include <stdbool.h>

const char *obstacle_fix(unsigned int outcome);

/* Reports it as a problem, or as a note if sends can still be deferred. */
void report_obstacle(unsigned int outcome, bool spares_sends);

#endif
