// SPDX-License-Identifier: MIT
#include "service.h"

#define THREADS 1000
#define TOKENS 100

static void run(struct trial *trial, const struct variant *variant)
{
	long threads = bench_size(THREADS);
	struct service circle = {
		.file = SERVICE_FILE("tokens"),
		.argv = { "the circle", format("%ld", threads), format("%ld", bench_size(TOKENS)) },
		.descriptors = 2 * threads,
	};

	service_start(&circle, trial, variant);
	service_await(&circle, 2 * threads);
	service_time(&circle);
	service_stop(&circle);
	service_reap(&circle);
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
