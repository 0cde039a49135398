// SPDX-License-Identifier: MIT
/*
 * Tokens that meet in one pipe stay together, and their thread passes them all without waiting.
 * Linux's scheduler often brings that about, and the native speed then doubles. `convoy` starts so.
 */
#include "service.h"

#define THREADS 1000
#define TOKENS 100

/* The tokens start evenly spaced over the first @spread threads. */
static void time_hops(struct trial *trial, const struct variant *variant, long spread)
{
	long threads = bench_size(THREADS);
	struct service circle = {
		.file = SERVICE_FILE("tokens"),
		.argv = { "the circle", format("%ld", threads), format("%ld", bench_size(TOKENS)),
			  format("%ld", spread) },
		.descriptors = 2 * threads,
	};

	service_start(&circle, trial, variant);
	service_await(&circle, 2 * threads);
	service_time(&circle);
	service_stop(&circle);
	service_reap(&circle);
}

static void run(struct trial *trial, const struct variant *variant)
{
	time_hops(trial, variant, bench_size(THREADS));
}

static void run_convoy(struct trial *trial, const struct variant *variant)
{
	time_hops(trial, variant, 1);
}

BENCHMARK(tokens_benchmark) = {
	.name = "tokens",
	.summary = "a circle of 1,000 threads passes 100 tokens through pipes",
	.operation = "hop",
	.order = 320,
	.variants = { SERVICE_VARIANTS(run), SERVICE_ON_ONE_THREAD(run) },
	.rows = { { "memsc", "native", SERVICE_KEEPS_UP },
		  { "memsc-1", "native", SERVICE_KEEPS_UP } },
};

BENCHMARK(convoy_benchmark) = {
	.name = "convoy",
	.summary = "the same tokens start together, so that few reads have to wait",
	.operation = "hop",
	.order = 325,
	.variants = { SERVICE_VARIANTS(run_convoy) },
	.rows = { { "memsc", "native" } },
};
