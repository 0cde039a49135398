// SPDX-License-Identifier: MIT
/* true makes no call of its own. dd makes enough to wake the preload library. */
#include "bench.h"

#define STARTS 5
#define LIMIT_NS 2000000

static const struct command nothing = { .argv = { "true" }, .repeats = STARTS };
static const struct command short_dd = {
	.argv = { "dd", "if=/dev/zero", "of=/dev/null", "count=500", "status=none" },
	.repeats = STARTS,
};

BENCHMARK(start_benchmark) = {
	.name = "start",
	.summary = "what memsc run adds to a run of true, and of a dd that makes 1,000 calls",
	.order = 102,
	.variants = { COMMAND_VARIANTS("-true", &nothing), COMMAND_VARIANTS("-dd", &short_dd) },
	.gauges = {
		{ "memsc-true", "extra ns for a run", LIMIT_NS, GAUGE_TIME, "native-true" },
		{ "memsc-dd", "extra ns for a run", LIMIT_NS, GAUGE_TIME, "native-dd" },
	},
};
