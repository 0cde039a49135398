// SPDX-License-Identifier: MIT
/* Processes whose workers have to share a dedicated core. */
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "batch.h"
#include "group.h"

/* Long enough for many of the scheduler's time slices. */
#define DURATION_NS 300000000

static struct {
	atomic_bool stop;
	atomic_long calls, forwarded;
} * shared;

static void leave_worker_cpu(void)
{
	cpu_set_t set;

	if (sched_getaffinity(0, sizeof(set), &set))
		die_errno("sched_getaffinity");
	CPU_CLR(machine.worker_cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		die_errno("sched_setaffinity");
}

static void make_calls(struct group *group)
{
	struct memsc_counters before, after;
	long parent = getppid(), calls = 0;

	bench_register();
	leave_worker_cpu();
	memsc_get_counters(&before);
	group_pause(group);
	do {
		run_batch(MAX_BATCH, post_getppid, parent);
		calls += MAX_BATCH;
	} while (!shared->stop);
	memsc_get_counters(&after);
	shared->calls += calls;
	shared->forwarded += (long)(after.served - before.served);
}

static void run(struct trial *trial, const struct variant *variant)
{
	struct group group;

	shared = bench_shared(sizeof(*shared));
	setenv("MEMSC_POLICY", "always", 1);
	group_start(&group, variant->parameter, make_calls);
	trial_start(trial);
	group_resume(&group);
	bench_sleep(bench_size(DURATION_NS));
	shared->stop = true;
	group_await(&group);
	trial_stop(trial, shared->calls);
	trial_forwarded(trial, shared->forwarded, shared->calls);
	group_finish(&group);
}

BENCHMARK(processes_benchmark) = {
	.name = "processes",
	.summary = "two processes at once, each with getppid in batches of 64",
	.operation = "call",
	.order = 70,
	.variants = {
		{ "one", run, VARIANT_UNPINNED | VARIANT_TWO_CPUS, 1 },
		{ "two", run, VARIANT_UNPINNED | VARIANT_TWO_CPUS, 2 },
	},
	.rows = { { "two", "one", 0.7, MOSTLY_FORWARDED } },
};
