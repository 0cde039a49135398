// SPDX-License-Identifier: MIT
/*
 * What threads cost until they block, and then while they do nothing. The resident size is the whole
 * process's, divided.
 */
#include <stdlib.h>

#include "service.h"

#define THREADS 10000
/* For the last threads to get from their count into their read. */
#define SETTLE_NS 300000000
#define WATCH_NS 1000000000
#define LOOKS 10

enum {
	KERNEL_THREADS,
	RESIDENT,
	BUSY
};

static long status_field(pid_t process, const char *label)
{
	char *path = format("/proc/%d/status", process);
	const char *field = service_field(path, label);

	if (!field)
		die("%s has no '%s'", path, label);
	free(path);
	return strtol(field, NULL, 10);
}

static void watch(struct trial *trial, const struct service *sleepers, long threads)
{
	int64_t cpu = service_cpu_ns(sleepers), began = bench_now();
	long most = 0;

	for (int i = 0; i < LOOKS; i++) {
		long now = status_field(sleepers->pid, "Threads:");

		most = now > most ? now : most;
		bench_sleep(bench_size(WATCH_NS) / LOOKS);
	}
	cpu = service_cpu_ns(sleepers) - cpu;
	trial_value_at(trial, BUSY, 100.0 * (double)cpu / (double)(bench_now() - began));
	trial_value_at(trial, KERNEL_THREADS, (double)most);
	trial_value_at(trial, RESIDENT,
		       (double)status_field(sleepers->pid, "VmRSS:") / (double)threads);
}

static void run(struct trial *trial, const struct variant *variant)
{
	long threads = bench_size(THREADS);
	struct service sleepers = {
		.file = SERVICE_FILE("blocked"),
		.argv = { "the program", format("%ld", threads) },
		.descriptors = threads,
	};

	trial_start(trial);
	service_start(&sleepers, trial, variant);
	service_await(&sleepers, threads);
	trial_stop(trial, threads);
	bench_sleep(bench_size(SETTLE_NS));
	watch(trial, &sleepers, threads);
	service_stop(&sleepers);
	service_reap(&sleepers);
	/* A call is counted when it returns. */
	service_count_calls(&sleepers);
}

BENCHMARK(blocked_benchmark) = {
	.name = "blocked",
	.summary = "10,000 threads, each started and then blocked in a read",
	.operation = "thread",
	.order = 350,
	.rounds = 3,
	.variants = { SERVICE_VARIANTS(run) },
	.rows = { { "memsc", "native", SERVICE_KEEPS_UP } },
	.gauges = {
		{ "memsc", "kernel threads", 0, KERNEL_THREADS },
		{ "memsc", "KiB resident each", 0, RESIDENT },
		{ "memsc", "percent of a CPU", 1, BUSY },
		{ "native", "kernel threads", 0, KERNEL_THREADS },
		{ "native", "KiB resident each", 0, RESIDENT },
		{ "native", "percent of a CPU", 0, BUSY },
	},
};
