// SPDX-License-Identifier: MIT
#include "activity.h"

#include <stdlib.h>

#include "cli.h"
#include "memsc.h"
#include "sample.h"
#include "textio.h"

static __u64 bounced(const struct memsc_stat *counts)
{
	__u64 sum = 0;

	for (int reason = 0; reason < MEMSC_BOUNCE_LIMIT; reason++)
		sum += counts->bounces[reason];
	return sum;
}

/* A newer module may know more reasons. */
static char *reason_name(int reason)
{
	const char *name = memsc_bounce_reason(reason);

	return name ? format("%s", name) : format("reason-%d", reason);
}

static void print_bounces(const struct memsc_stat *change, double seconds)
{
	const char *separator = "  ";

	for (int reason = 0; reason < MEMSC_BOUNCE_LIMIT; reason++) {
		char *name;

		if (!change->bounces[reason])
			continue;
		name = reason_name(reason);
		printf("%s%s %.0f", separator, name, change->bounces[reason] / seconds);
		free(name);
		separator = ", ";
	}
}

static void print_row(const struct activity *activity, double seconds)
{
	const struct memsc_stat *change = &activity->change;
	__u64 posted = change->calls + bounced(change);
	/* Rounded down, so that 100.0% means all. */
	__u64 tenths = posted ? calls_forwarded(change) * 1000 / posted : 0;

	printf("%7d %-15s %10.0f %7.0f%% %9.0f", activity->total.pid, activity->command,
	       change->deferred / seconds, change->sender_ns / 1e7 / seconds, posted / seconds);
	if (posted)
		printf(" %8.1f%%", tenths / 10.0);
	else
		printf(" %9s", "-");
	if (change->batches)
		printf(" %6.1f", (double)change->calls / change->batches);
	else
		printf(" %6s", "-");
	printf(" %7.0f %7u %4.0f%%", change->enters / seconds, activity->total.workers,
	       change->worker_ns / 1e7 / seconds);
	print_bounces(change, seconds);
	putchar('\n');
}

void activities_print(const struct activity *list, size_t count, double seconds, size_t most)
{
	printf("%s%7s %-15s %10s %8s %9s %9s %6s %7s %7s %5s  %s%s\n", style(STYLE_BOLD), "PID",
	       "COMMAND", "DEFERRED/S", "SEND-CPU", "CALLS/S", "FORWARDED", "BATCH", "WAKES/S",
	       "WORKERS", "CPU", "BOUNCES/S", style(STYLE_PLAIN));
	for (size_t i = 0; i < count && i < most; i++)
		print_row(&list[i], seconds);
	if (count > most)
		printf("and %zu more\n", count - most);
	if (!count)
		puts("no process that you may see has a ring or defers sends");
}

static json_t *counts_as_json(const struct memsc_stat *counts)
{
	json_t *bounces = json_object();

	for (int reason = 0; reason < MEMSC_BOUNCE_LIMIT; reason++) {
		char *name = reason_name(reason);

		if (counts->bounces[reason])
			json_object_set_new(bounces, name, json_integer(counts->bounces[reason]));
		free(name);
	}
	return json_pack("{sI sI sI sI so sI sI sI}", "deferred", (json_int_t)counts->deferred,
			 "sender_ns", (json_int_t)counts->sender_ns, "forwarded",
			 (json_int_t)calls_forwarded(counts), "batched",
			 (json_int_t)counts->batched, "bounced", bounces, "batches",
			 (json_int_t)counts->batches, "wakes", (json_int_t)counts->enters,
			 "worker_ns", (json_int_t)counts->worker_ns);
}

void activities_print_json(const struct activity *list, size_t count, double seconds)
{
	json_t *processes = json_array();

	for (size_t i = 0; i < count; i++) {
		const struct memsc_stat *total = &list[i].total;

		json_array_append_new(
			processes, allocated(json_pack("{si ss si si so so}", "pid", total->pid,
						       "command", list[i].command, "rings",
						       total->rings, "workers", total->workers,
						       "interval", counts_as_json(&list[i].change),
						       "total", counts_as_json(total))));
	}
	print_json(json_pack("{sf so}", "seconds", seconds, "processes", processes));
}
