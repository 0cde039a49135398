/* SPDX-License-Identifier: MIT */
/* The two forms of report for one interval of `memsc stat`. */
#ifndef MEMSC_TOOLS_ACTIVITY_H
#define MEMSC_TOOLS_ACTIVITY_H

#include "interval.h"

/*
 * Prints at most @most of the processes, and says if that leaves any out. @uncounted is why trapped
 * calls were not counted, or null.
 */
void activities_print(const struct interval *interval, const char *uncounted, size_t most);

void activities_print_json(const struct interval *interval, const char *uncounted);

#endif
