// SPDX-License-Identifier: MIT
/* A read that has to wait and the write that ends it, beside other reads that never end. */
#include <unistd.h>

#include "batch.h"

#define IDLE_PIPES 100

static int pipes[IDLE_PIPES + 1][2];

static void run_ring(struct trial *trial, const struct variant *variant)
{
	long others = variant->parameter > 10 ? bench_size(variant->parameter) : variant->parameter;
	const int *busy = pipes[IDLE_PIPES];
	struct memsc_completion done[2];
	static char byte;
	long count;

	for (int i = 0; i <= IDLE_PIPES; i++)
		if (pipe(pipes[i]))
			die_errno("pipe");
	bench_expect("memsc_reserve", memsc_reserve(others + 2), 0);
	for (long i = 0; i < others; i++)
		if (memsc_add_async(SYS_read, pipes[i % IDLE_PIPES][0], &byte, 1L) < 0)
			die("cannot post a read");

	while ((count = trial_next(trial, 2))) {
		for (; count; count -= 2) {
			memsc_add_async(SYS_read, busy[0], &byte, 1L);
			memsc_add_async(SYS_write, busy[1], "x", 1L);
			for (int reaped = 0; reaped < 2;)
				reaped += memsc_reap(done + reaped, 2 - reaped, MEMSC_FOREVER);
			bench_expect("a read and a write", done[0].result + done[1].result, 2);
		}
	}
}

BENCHMARK(pending_benchmark) = {
	.name = "pending",
	.summary = "the cost of a completion beside 10 and 10,000 pending calls",
	.operation = "completion",
	.order = 230,
	.rounds = 11,
	.variants = {
		{ "memsc-10", run_ring, VARIANT_RING, 10 },
		{ "memsc-10000", run_ring, VARIANT_RING, 10000 },
	},
	.rows = {
		{ "memsc-10000", "memsc-10" },
	},
};
