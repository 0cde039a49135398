// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "service.h"

/* Two of the threads get @cpu and the third @other_cpu. If those are null, none is pinned. */
static void time_turns(struct trial *trial, const struct variant *variant, const char *cpu,
		       const char *other_cpu)
{
	struct service circle = {
		.file = SERVICE_FILE("handoff"),
		.argv = { "the circle", cpu, cpu, other_cpu },
	};

	service_start(&circle, trial, variant);
	service_time(&circle);
	service_stop(&circle);
	service_reap(&circle);
}

/* The placement decides the speed, so the native threads get the best of all three. */
static void run(struct trial *trial, const struct variant *variant)
{
	char *one = format("%d", machine.caller_cpu), *other = format("%d", machine.worker_cpu);

	time_turns(trial, variant, NULL, NULL);
	if (variant->flags & VARIANT_NATIVE) {
		time_turns(trial, variant, one, one);
		time_turns(trial, variant, one, other);
	}
	free(one);
	free(other);
}

BENCHMARK(handoff_benchmark) = {
	.name = "handoff",
	.summary = "three threads take turns through a mutex and condition variables",
	.operation = "turn",
	.order = 330,
	.variants = { SERVICE_VARIANTS(run), SERVICE_ON_ONE_THREAD(run) },
	.rows = { { "memsc", "native", SERVICE_KEEPS_UP },
		  { "memsc-1", "native", SERVICE_KEEPS_UP } },
};
