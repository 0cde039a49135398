/* SPDX-License-Identifier: MIT */
/* The remedies for the reasons, each an enum memsc_outcome, for which calls trap. */
#ifndef MEMSC_TOOLS_OBSTACLE_H
#define MEMSC_TOOLS_OBSTACLE_H

const char *obstacle_fix(unsigned int outcome);

/* Reports it as a problem. */
void report_obstacle(unsigned int outcome);

#endif
