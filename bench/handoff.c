// SPDX-License-Identifier: MIT
#include "service.h"

static void run(struct trial *trial, const struct variant *variant)
{
	struct service pair = { .file = SERVICE_FILE("handoff"), .argv = { "the pair" } };

	service_start(&pair, trial, variant);
	service_time(&pair);
	service_stop(&pair);
	service_reap(&pair);
}

BENCHMARK(handoff_benchmark) = {
	.name = "handoff",
	.summary = "two threads take turns through a mutex and a condition variable",
	.operation = "turn",
	.order = 330,
	.variants = { SERVICE_VARIANTS(run), SERVICE_ON_ONE_THREAD(run) },
	.rows = { { "memsc", "native" }, { "memsc-1", "native" } },
};
