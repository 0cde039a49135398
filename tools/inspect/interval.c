// SPDX-License-Identifier: MIT
#include "interval.h"

#include <stdlib.h>
#include <sys/syscall.h>

#include "cli.h"
#include "textio.h"

struct moment moment_take(pid_t root)
{
	struct tree tree = root ? tree_of(root) : (struct tree){ 0 };

	return (struct moment){ sample_take(0), traps_take(), root, tree };
}

void moment_free(struct moment *moment)
{
	free(moment->module.processes);
	free(moment->traps.counts);
	free(moment->tree.members);
}

static char *command_of(pid_t pid)
{
	char *name = read_text("/proc/%d/comm", pid);
	char *safe = printable(name ?: "?");

	free(name);
	return safe;
}

static void measure(struct activity *activity, const struct moment *start, const struct moment *end,
		    pid_t pid)
{
	const struct memsc_stat *counts = sample_find(&end->module, pid);
	__u64 *wakes = &activity->traps.of[SYS_msync];

	activity->command = command_of(pid);
	activity->total.pid = pid;
	if (counts) {
		activity->total = *counts;
		activity->change = sample_change(&start->module, counts);
	}
	activity->traps = traps_between(&start->traps, &end->traps, pid);
	/* The libraries enter the module through msync(), which is no call of the program's. */
	*wakes -= *wakes < activity->change.enters ? *wakes : activity->change.enters;
	activity->trapped = activity->change.batched;
	for (int nr = 0; nr < MEMSC_STATS_CALLS; nr++)
		activity->trapped += activity->traps.of[nr];
}

static void add(struct activity *sum, const struct activity *part)
{
	sample_add(&sum->total, &part->total);
	sample_add(&sum->change, &part->change);
	sum->trapped += part->trapped;
	for (int nr = 0; nr < MEMSC_STATS_CALLS; nr++)
		sum->traps.of[nr] += part->traps.of[nr];
}

static int busiest_first(const void *left, const void *right)
{
	const struct activity *a = left, *b = right;

	if (calls_made(a) != calls_made(b))
		return calls_made(a) < calls_made(b) ? 1 : -1;
	return a->total.pid - b->total.pid;
}

static double reaped_cpu(const struct tree *tree)
{
	double sum = 0;

	for (size_t i = 0; i < tree->count; i++)
		sum += tree->members[i].reaped_cpu;
	return sum;
}

struct interval interval_between(const struct moment *start, const struct moment *end)
{
	double ended_cpu = reaped_cpu(&end->tree) - reaped_cpu(&start->tree);
	struct interval interval = {
		.seconds = end->module.time - start->module.time,
		.count = end->root ? end->tree.count : end->module.count,
		.ended_cpu = ended_cpu > 0.001 ? ended_cpu : 0,
	};

	interval.processes = allocated(calloc(interval.count + 1, sizeof(*interval.processes)));
	for (size_t i = 0; i < interval.count; i++) {
		measure(&interval.processes[i], start, end,
			end->root ? end->tree.members[i].pid : end->module.processes[i].pid);
		add(&interval.sum, &interval.processes[i]);
	}
	qsort(interval.processes, interval.count, sizeof(*interval.processes), busiest_first);
	return interval;
}

void interval_free(struct interval *interval)
{
	for (size_t i = 0; i < interval->count; i++)
		free(interval->processes[i].command);
	free(interval->processes);
}
