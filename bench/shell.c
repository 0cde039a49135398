// SPDX-License-Identifier: MIT
/* Processes too short to gain anything, so this is what memsc adds to starting one. */
#include <stdio.h>

#include "bench.h"

#define COMMANDS 100
#define SCRIPT "i=0; while [ $i -lt $1 ]; do /bin/true; i=$((i + 1)); done"

static char count[24];

static const struct command loop = { NULL, { "sh", "-ec", SCRIPT, "sh", count } };

static void prepare(void)
{
	snprintf(count, sizeof(count), "%ld", bench_size(COMMANDS));
}

BENCHMARK(shell_benchmark) = {
	.name = "shell",
	.summary = "a shell loop that runs /bin/true 100 times",
	.operation = "run",
	.order = 110,
	.simulated_rounds = 2,
	.prepare = prepare,
	.variants = { COMMAND_VARIANTS("", &loop) },
	.rows = { COMMAND_ROW },
};
