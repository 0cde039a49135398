// SPDX-License-Identifier: MIT
/*
 * Most of a ring's cost is the kernel's memory, which no process's counters show. So this watches
 * the whole machine's free pages while many processes each make a ring and use it.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "batch.h"
#include "group.h"

#define PROCESSES 100
/* For polling to end, and for the kernel to free what the trial before left behind. */
#define SETTLE_NS 300000000

static atomic_long *forwarded;

static long number_after(const char *line, const char *label)
{
	line += strspn(line, " ");
	return strncmp(line, label, strlen(label)) ? 0 : strtol(line + strlen(label), NULL, 10);
}

/* Unlike MemFree, this includes the CPUs' own lists, which hold many megabytes. */
static double free_kib(struct trial *trial)
{
	FILE *zones = fopen("/proc/zoneinfo", "re");
	char line[256];
	long pages = 0;

	while (zones && fgets(line, sizeof(line), zones))
		pages += number_after(line, "pages free") + number_after(line, "count:");
	if (!pages)
		trial_skip(trial, "cannot read /proc/zoneinfo");
	fclose(zones);
	return (double)pages * getpagesize() / 1024;
}

static void use_ring(struct group *group)
{
	struct memsc_counters counters;

	group_pause(group);
	run_batch(MAX_BATCH, post_getppid, getppid());
	bench_expect("memsc_get_counters", memsc_get_counters(&counters), 0);
	*forwarded += (long)counters.served;
}

static void run(struct trial *trial, const struct variant *variant)
{
	long count = bench_size(PROCESSES);
	struct group group;
	double before;

	forwarded = bench_shared(sizeof(*forwarded));
	group_start(&group, count, use_ring);
	bench_sleep(bench_size(SETTLE_NS));
	before = free_kib(trial);
	group_resume(&group);
	group_await(&group);
	bench_sleep(bench_size(SETTLE_NS));
	trial_value(trial, (before - free_kib(trial)) / (double)count);
	trial_forwarded(trial, *forwarded, count * MAX_BATCH);
	group_finish(&group);
}

BENCHMARK(memory_benchmark) = {
	.name = "memory",
	.summary = "what a ring and its workers add to an idle process",
	.order = 100,
	.rounds = 5,
	.variants = { { "memsc", run, VARIANT_UNPINNED } },
	.gauges = { { "memsc", "KiB" } },
};
