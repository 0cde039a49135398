// SPDX-License-Identifier: MIT
#include "activity.h"

#include <stdlib.h>

#include "cli.h"
#include "memsc.h"
#include "textio.h"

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

static void print_row(const struct activity *activity, double seconds, bool counted)
{
	const struct memsc_stat *change = &activity->change;

	if (activity->total.pid)
		printf("%7d %-15s", activity->total.pid, activity->command);
	else
		printf("%7s %-15s", "", "total");
	if (counted && calls_made(activity))
		printf(" %5.1f%%", percentage(calls_served(activity), calls_made(activity)));
	else
		printf(" %6s", "-");
	if (counted)
		printf(" %9.0f", activity->trapped / seconds);
	else
		printf(" %9s", "-");
	printf(" %10.0f %7.0f%% %11.0f", change->deferred / seconds,
	       change->sender_ns / 1e7 / seconds, calls_forwarded(change) / seconds);
	if (change->batches)
		printf(" %6.1f", (double)change->calls / change->batches);
	else
		printf(" %6s", "-");
	printf(" %7.0f %7u %4.0f%%", change->enters / seconds, activity->total.workers,
	       change->worker_ns / 1e7 / seconds);
	print_bounces(change, seconds);
	putchar('\n');
}

void activities_print(const struct interval *interval, const char *uncounted, size_t most)
{
	char *commonest = ranking_text(&interval->sum.traps, interval->seconds);

	printf("%s%7s %-15s %6s %9s %10s %8s %11s %6s %7s %7s %5s  %s%s\n", style(STYLE_BOLD),
	       "PID", "COMMAND", "SERVED", "TRAPPED/S", "DEFERRED/S", "SEND-CPU", "FORWARDED/S",
	       "BATCH", "WAKES/S", "WORKERS", "CPU", "BOUNCES/S", style(STYLE_PLAIN));
	for (size_t i = 0; i < interval->count && i < most; i++)
		print_row(&interval->processes[i], interval->seconds, !uncounted);
	if (interval->count > most)
		printf("and %zu more\n", interval->count - most);
	if (interval->count > 1)
		print_row(&interval->sum, interval->seconds, !uncounted);
	if (!interval->count)
		puts("no process that you may see has a ring or defers sends; name a PID to see any other");
	else if (uncounted)
		printf("trapped calls are not counted, so the share is unknown: %s\n", uncounted);
	else if (commonest)
		printf("trapped most: %s\n", commonest);
	if (interval->ended_cpu)
		printf("left out: processes that ended meanwhile, with %.2f s of CPU time; 'memsc run --stats' counts them\n",
		       interval->ended_cpu);
	free(commonest);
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

static json_t *change_as_json(const struct activity *activity, bool counted)
{
	json_t *change = counts_as_json(&activity->change);

	json_object_set_new(change, "trapped",
			    counted ? json_integer((json_int_t)activity->trapped) : json_null());
	json_object_set_new(change, "trapped_calls",
			    counted ? calls_as_json(&activity->traps) : json_null());
	return change;
}

void activities_print_json(const struct interval *interval, const char *uncounted)
{
	json_t *processes = json_array();

	for (size_t i = 0; i < interval->count; i++) {
		const struct activity *process = &interval->processes[i];
		const struct memsc_stat *total = &process->total;

		json_array_append_new(
			processes,
			allocated(json_pack("{si ss si si so so}", "pid", total->pid, "command",
					    process->command, "rings", total->rings, "workers",
					    total->workers, "interval",
					    change_as_json(process, !uncounted), "total",
					    counts_as_json(total))));
	}
	print_json(json_pack("{sf sf so so ss*}", "seconds", interval->seconds, "ended_cpu_seconds",
			     interval->ended_cpu, "processes", processes, "sum",
			     change_as_json(&interval->sum, !uncounted), "uncounted", uncounted));
}
