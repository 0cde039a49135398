// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "batch.h"

#define CALLS 200000

static void run(struct trial *trial, const struct variant *variant)
{
	long calls = bench_span(CALLS), parent = getppid(), before = traps_so_far();

	trial_start(trial);
	for (long i = 0; i < calls; i++)
		run_batch(1, post_getppid, parent);
	trial_stop(trial, calls);
	trial_value(trial, (double)(traps_so_far() - before) * 1000 / (double)calls);
}

BENCHMARK(traps_benchmark) = {
	.name = "traps",
	.summary = "traps by a thread that makes a steady stream of calls",
	.order = 5,
	.variants = { { "memsc", run, VARIANT_RING | VARIANT_TWO_CPUS } },
	.gauges = { { "memsc", "traps per 1,000 calls" } },
};
