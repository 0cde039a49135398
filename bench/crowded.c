// SPDX-License-Identifier: MIT
/* More busy processes than CPUs, so that no core is spare. */
#include <stdio.h>

#include "bench.h"

#define BLOCKS 100000

static char count[32];

static const struct command crowd = {
	.argv = { "dd", "if=/dev/zero", "of=/dev/null", "bs=512", count, "status=none" },
	.copies = 8,
};

static void prepare(void)
{
	snprintf(count, sizeof(count), "count=%ld", bench_size(BLOCKS));
}

BENCHMARK(crowded_benchmark) = {
	.name = "crowded",
	.summary = "8 copies of dd bs=512 at once, on at most 2 CPUs",
	.operation = "run",
	.order = 120,
	.simulated_rounds = 2,
	.prepare = prepare,
	.variants = { COMMAND_VARIANTS("", &crowd) },
	.rows = { COMMAND_ROW },
};
