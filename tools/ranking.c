// SPDX-License-Identifier: MIT
#include "ranking.h"

#include <asm/unistd.h>
#include <stdlib.h>

#include "cli.h"
#include "memsc_abi.h"

#define RANKS 5

/* Arrays, because pointers would need relocating at each start of `memsc run`. */
static const char names[MEMSC_STATS_CALLS][28] = {
#include "call_names.inc"
};

char *call_name(int nr)
{
	if (nr == MEMSC_NR_RUN)
		return format("program");
	if (nr < 0 || nr >= MEMSC_STATS_CALLS || !*names[nr])
		return format("call-%d", nr);
	return format("%s", names[nr]);
}

char *ranking_text(const struct call_counts *counts, double seconds)
{
	struct call_counts left = *counts;
	char *text = NULL;

	for (int rank = 0; rank < RANKS; rank++) {
		char *before = text, *name;
		int top = 0;

		for (int nr = 0; nr < MEMSC_STATS_CALLS; nr++)
			if (left.of[nr] > left.of[top])
				top = nr;
		if (!left.of[top])
			break;
		name = call_name(top);
		text = format("%s%s%s %.0f%s", before ?: "", before ? ", " : "", name,
			      left.of[top] / (seconds > 0 ? seconds : 1), seconds > 0 ? "/s" : "");
		left.of[top] = 0;
		free(before);
		free(name);
	}
	return text;
}
