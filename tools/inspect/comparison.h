/* SPDX-License-Identifier: MIT */
/* The figures of `memsc compare`, and its two forms of report. */
#ifndef MEMSC_TOOLS_COMPARISON_H
#define MEMSC_TOOLS_COMPARISON_H

#include <stdbool.h>

#include "stats.h"
#include "summary.h"

enum side {
	NATIVE,
	ON_MEMSC,
	SIDES,
};

struct comparison {
	int pairs;
	double wall[SIDES][MOST_PAIRS], cpu[SIDES][MOST_PAIRS]; /* seconds */
	struct memsc_stats stats; /* of a run that was not timed */
};

void comparison_print(const struct comparison *comparison, bool json);

#endif
