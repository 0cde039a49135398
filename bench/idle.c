// SPDX-License-Identifier: MIT
/* The clock starts at the last call, so the polling that follows it counts. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "batch.h"

#define IDLE_NS 2000000000
#define CALLS 1000
#define SCANNER_NAME "memsc-scan/"
#define MAX_CLOCKS 1025

static clockid_t clocks[MAX_CLOCKS] = { CLOCK_PROCESS_CPUTIME_ID };
static int clock_count = 1;

static bool is_scanner(const char *path)
{
	FILE *file = fopen(path, "re");
	char name[sizeof(SCANNER_NAME)];
	bool found;

	if (!file)
		return false;
	found = fgets(name, sizeof(name), file) && !strcmp(name, SCANNER_NAME);
	fclose(file);
	return found;
}

static void find_scanners(void)
{
	glob_t paths;

	if (glob("/proc/[0-9]*/comm", GLOB_NOSORT, NULL, &paths))
		return;
	for (size_t i = 0; i < paths.gl_pathc && clock_count < MAX_CLOCKS; i++) {
		pid_t pid = (pid_t)strtol(paths.gl_pathv[i] + strlen("/proc/"), NULL, 10);

		if (is_scanner(paths.gl_pathv[i]) &&
		    !clock_getcpuclockid(pid, &clocks[clock_count]))
			clock_count++;
	}
	globfree(&paths);
}

static double cpu_ns(void)
{
	double sum = 0;

	for (int i = 0; i < clock_count; i++) {
		struct timespec used;

		if (clock_gettime(clocks[i], &used))
			die_errno("cannot read a CPU clock");
		sum += (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
	}
	return sum;
}

static void run(struct trial *trial, const struct variant *variant)
{
	long parent = getppid();
	int64_t start;
	double before;

	find_scanners();
	if (memsc_get_backend() == MEMSC_BACKEND_KMOD && clock_count == 1)
		trial_skip(trial, "the scanner's threads are not visible in /proc");
	trial_start(trial);
	for (int i = 0; i < bench_size(CALLS); i++)
		run_batch(1, post_getppid, parent);
	trial_stop(trial, bench_size(CALLS));
	run_batch(1, post_getppid, parent);

	before = cpu_ns();
	start = bench_now();
	bench_sleep(bench_size(IDLE_NS));
	trial_value(trial, (cpu_ns() - before) * 100 / (double)(bench_now() - start));
}

BENCHMARK(idle_benchmark) = {
	.name = "idle",
	.summary = "a registered process, its workers and the scanner, idle for 2 s",
	.order = 90,
	.rounds = 3,
	.variants = { { "memsc", run, VARIANT_RING } },
	.gauges = { { "memsc", "percent of a core" } },
};
