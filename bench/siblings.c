// SPDX-License-Identifier: MIT
/*
 * An unmodified program has one thread on an isolated core, and others that are blocked. On a
 * nohz_full core a tracepoint marks each entry into the kernel: calls, faults and interrupts alike.
 */
#include <errno.h>
#include <glob.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "layout.h"
#include "programs/calls.h"
#include "service.h"

#define WINDOW_NS 1000000000
#define TRACEPOINT "/sys/kernel/tracing/events/context_tracking/user_exit/id"

enum {
	ENTRIES,
	SIBLINGS
};

static int open_entry_counter(struct trial *trial)
{
	struct perf_event_attr event = { .type = PERF_TYPE_TRACEPOINT, .size = sizeof(event) };
	int fd;

	if (machine.isolated_cpu < 0)
		trial_skip(trial,
			   "it needs a CPU in isolcpus= and nohz_full= that is not dedicated");
	if (access(TRACEPOINT, R_OK))
		trial_skip(trial, "cannot read %s: %s", TRACEPOINT, strerror(errno));
	event.config = strtol(service_field(TRACEPOINT, ""), NULL, 10);
	fd = (int)syscall(SYS_perf_event_open, &event, -1, machine.isolated_cpu, -1,
			  PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		trial_skip(trial, "cannot count kernel entries: %s", strerror(errno));
	return fd;
}

/* The reading interrupts the core, and so is one more entry. */
static long entries_so_far(int counter)
{
	long count;

	bench_expect("reading the counter", read(counter, &count, sizeof(count)), sizeof(count));
	return count;
}

static int64_t siblings_cpu_ns(pid_t process)
{
	char *pattern = format("/proc/%d/task/*", process);
	int64_t sum = 0;
	glob_t threads;

	if (glob(pattern, GLOB_NOSORT, NULL, &threads))
		die("cannot list %s", pattern);
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		char *name = format("%s/comm", threads.gl_pathv[i]);
		char *times = format("%s/schedstat", threads.gl_pathv[i]);

		if (service_field(name, SIBLING_NAME))
			sum += strtoll(service_field(times, ""), NULL, 10);
		free(name);
		free(times);
	}
	globfree(&threads);
	free(pattern);
	if (!sum)
		die("the program has no thread named " SIBLING_NAME);
	return sum;
}

static void run(struct trial *trial, const struct variant *variant)
{
	int counter = open_entry_counter(trial);
	struct service program = {
		.file = LAYOUT_BENCH_PROGRAM("isolated"),
		.argv = { "the program", format("%d", machine.isolated_cpu) },
		.place = SERVICE_ON_ANY_CPU,
	};
	int64_t cpu, began;
	long calls, entries;

	service_start(&program, trial, variant);
	service_await(&program, FIRST_CALLS);
	bench_sleep(bench_span(WINDOW_NS) / 4);

	began = bench_now();
	cpu = siblings_cpu_ns(program.pid);
	trial_start(trial);
	entries = entries_so_far(counter);
	calls = scoreboard_lane(program.board, 0);
	bench_sleep(bench_span(WINDOW_NS));
	service_await(&program, calls + 1);
	calls = scoreboard_lane(program.board, 0) - calls;
	entries = entries_so_far(counter) - entries;
	trial_stop(trial, calls);
	cpu = siblings_cpu_ns(program.pid) - cpu;

	trial_value_at(trial, ENTRIES, 1000.0 * (double)entries / (double)calls);
	trial_value_at(trial, SIBLINGS, 100.0 * (double)cpu / (double)(bench_now() - began));
	service_stop(&program);
	service_reap(&program);
	service_count_calls(&program);
}

static void run_spinning(struct trial *trial, const struct variant *variant)
{
	struct variant spinning = *variant;

	spinning.data = format("--spin-cpus=%d", machine.isolated_cpu);
	run(trial, &spinning);
}

/* clang-format off */
#define GAUGES(variant, limit) \
	{ variant, "kernel entries per 1,000 calls", limit, ENTRIES }, \
	{ variant, "percent of a core for the siblings", limit, SIBLINGS }, \
	{ variant, "percent of a core in all", 0, GAUGE_LOAD }
/* clang-format on */

BENCHMARK(siblings_benchmark) = {
	.name = "siblings",
	.summary = "an unmodified thread on an isolated core writes every 5 us, and two others wait in read",
	.order = 62,
	.variants = {
		{ "native", run, VARIANT_NATIVE },
		{ "memsc", run, 0, 0, "--policy=auto" },
		{ "spin-cpus", run_spinning },
		{ "wait-spin", run, 0, 0, "--wait=spin" },
	},
	.gauges = { GAUGES("native", 0), GAUGES("memsc", 1), GAUGES("spin-cpus", 1), GAUGES("wait-spin", 0) },
};
