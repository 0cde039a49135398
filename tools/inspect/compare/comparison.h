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

/* Two come from the checks before the runs. */
#define MOST_NOTES (2 + MEMSC_UNMET_KINDS)

struct comparison {
	int pairs;
	bool of_server; /* the wall time is the load's, and the CPU time the server's */
	bool has_figure, lower_is_better;
	double wall[SIDES][MOST_PAIRS], cpu[SIDES][MOST_PAIRS]; /* seconds */
	double figure[SIDES][MOST_PAIRS];
	struct memsc_stats stats; /* of a run that was not timed */
	const char *notes[MOST_NOTES]; /* on what was asked for and does not happen */
	int note_count;
};

static inline void comparison_note(struct comparison *comparison, const char *text)
{
	comparison->notes[comparison->note_count++] = text;
}

void comparison_print(const struct comparison *comparison, bool json);

#endif
