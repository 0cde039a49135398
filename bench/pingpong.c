// SPDX-License-Identifier: MIT
/* Every other call blocks, which a worker cannot make any faster. */
#include <stdio.h>

#include "bench.h"
#include "layout.h"

#define ROUND_TRIPS 10000

static char count[24];

static const struct command game = { LAYOUT_BENCH_PROGRAM("pingpong"), { "pingpong", count } };

static void prepare(void)
{
	snprintf(count, sizeof(count), "%ld", bench_size(ROUND_TRIPS));
}

BENCHMARK(pingpong_benchmark) = {
	.name = "pingpong",
	.summary = "two processes pass a byte through pipes, 10,000 times each way",
	.operation = "run",
	.order = 130,
	.prepare = prepare,
	.variants = { COMMAND_VARIANTS("", &game) },
	.rows = { { "memsc", "native", 1 / 1.3 } },
};
