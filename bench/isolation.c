// SPDX-License-Identifier: MIT
/*
 * A loop that must keep its pace, and writes a record on each turn. It shows how often its core
 * enters the kernel, and for how long the write holds it up. Times come from the cycle counter,
 * because the clock may itself be a system call.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "batch.h"

#define TURNS 80000
#define PAUSE_NS 20000
#define CALIBRATION_NS 10000000
#define RECORD_SIZE 64

enum way {
	TRAP,
	WAIT,
	POST /* and collect the result on the next turn */
};

enum {
	ENTRIES,
	MEDIAN,
	P99,
	P999
};

static int cpu;

static uint64_t cycles(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	uint64_t count;

	__asm__ __volatile__("isb; mrs %0, cntvct_el0" : "=r"(count));
	return count;
#endif
}

static double cycles_per_ns(void)
{
	int64_t began = bench_now();
	uint64_t first = cycles();

	while (bench_now() - began < bench_span(CALIBRATION_NS))
		;
	return (double)(cycles() - first) / (double)(bench_now() - began);
}

/* The caller's column of /proc/interrupts, added up. The first line names the columns. */
static long interrupts_so_far(void)
{
	FILE *file = fopen("/proc/interrupts", "re");
	long sum = 0, column = 0;
	char *line = NULL, *at;
	size_t size = 0;

	if (!file || getline(&line, &size, file) < 0)
		die_errno("cannot read /proc/interrupts");
	for (at = line; (at = strstr(at, "CPU")) && strtol(at + 3, &at, 10) != cpu;)
		column++;
	while (getline(&line, &size, file) > 0) {
		long count = 0;

		at = strchr(line, ':');
		for (long i = 0; at && i <= column; i++)
			count = strtol(at + !i, &at, 10);
		sum += count;
	}
	free(line);
	fclose(file);
	return sum;
}

static void run(struct trial *trial, const struct variant *variant)
{
	static const char record[RECORD_SIZE];
	int fd = open("journal", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	long turns = bench_span(TURNS), way = variant->parameter, entries;
	double *delays = allocated(malloc(turns * sizeof(*delays))), rate = cycles_per_ns();
	uint64_t pause = (uint64_t)(PAUSE_NS * rate);
	memsc_idx call = 0;

	if (fd < 0)
		die_errno("cannot create the journal");
	cpu = machine.isolated_cpu < 0 ? machine.caller_cpu : machine.isolated_cpu;
	bench_pin(cpu);
	/* Not zeros, which would leave the page faults for later. */
	memset(delays, 1, turns * sizeof(*delays));
	trial_start(trial);
	entries = -interrupts_so_far() - (way == TRAP ? 0 : traps_so_far());
	for (long turn = 0; turn < turns; turn++) {
		uint64_t began = cycles(), ended;
		long written = RECORD_SIZE;

		if (way == POST && turn)
			written = memsc_retval(call);
		if (way == TRAP)
			written = pwrite(fd, record, RECORD_SIZE, 0);
		else
			call = memsc_add(SYS_pwrite64, fd, record, sizeof(record), 0L);
		if (way == WAIT)
			written = memsc_retval(call);
		ended = cycles();
		bench_expect("pwrite", written, RECORD_SIZE);
		delays[turn] = (double)(ended - began) / rate / 1000;
		while (cycles() - ended < pause)
			;
	}
	if (way == POST)
		bench_expect("pwrite", memsc_retval(call), RECORD_SIZE);
	entries += interrupts_so_far() + (way == TRAP ? turns : traps_so_far());
	trial_stop(trial, turns);

	trial_value_at(trial, ENTRIES, (double)entries * 1000 / (double)turns);
	trial_value_at(trial, MEDIAN, bench_median(delays, (int)turns));
	trial_value_at(trial, P99, delays[turns * 99 / 100]);
	trial_value_at(trial, P999, delays[turns * 999 / 1000]);
	free(delays);
}

/* clang-format off */
#define GAUGES(variant) \
	{ variant, "kernel entries per 1,000 calls", 0, ENTRIES }, \
	{ variant, "us at the median", 0, MEDIAN }, \
	{ variant, "us at p99", 0, P99 }, \
	{ variant, "us at p99.9", 0, P999 }
/* clang-format on */

BENCHMARK(isolation_benchmark) = {
	.name = "isolation",
	.summary = "kernel entries and delays of a loop that writes 64 bytes after each 20 us",
	.order = 60,
	.variants = {
		{ "trap", run, VARIANT_NATIVE | VARIANT_TWO_CPUS, TRAP },
		{ "memsc", run, VARIANT_RING | VARIANT_TWO_CPUS, WAIT },
		{ "memsc-posted", run, VARIANT_RING | VARIANT_TWO_CPUS, POST },
	},
	.gauges = { GAUGES("trap"), GAUGES("memsc"), GAUGES("memsc-posted") },
};
