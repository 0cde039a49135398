// SPDX-License-Identifier: MIT
#include "profile_output.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "memsc_meter_abi.h"
#include "textio.h"

#define LEAST_EVENT_WIDTH 12

static const struct {
	const char *text, *key;
} kinds[] = {
	[MEMSC_USAGE_OWN] = { "own", "own" },
	[MEMSC_USAGE_SENDS] = { "deferred sends", "sends" },
	[MEMSC_USAGE_SCHEDULER] = { "scheduler", "scheduler" },
	[MEMSC_USAGE_WORKER_POLLING] = { "workers' polling", "worker_polling" },
	[MEMSC_USAGE_SENDER_POLLING] = { "senders' polling", "sender_polling" },
};

static bool has_events(const struct profile *profile, const struct memsc_usage *row)
{
	return profile->sender_events ||
	       (row->kind != MEMSC_USAGE_SENDS && row->kind != MEMSC_USAGE_SENDER_POLLING);
}

static int event_width(const struct profile *profile, int event)
{
	int length = (int)strlen(profile->events->names[event]);

	return length > LEAST_EVENT_WIDTH ? length : LEAST_EVENT_WIDTH;
}

/* Ends a line. The share is of @whole, unless that is null. */
static void print_figures(const struct profile *profile, const struct memsc_usage *row,
			  const struct memsc_usage *whole)
{
	printf(" %10.0" PRIu64 " %10.3f", row->calls, (double)row->ns / 1e6);
	if (whole)
		printf(" %5.1f%%", percentage(row->ns, whole->ns));
	else if (profile->events->count)
		printf(" %6s", "");
	for (int event = 0; event < profile->events->count; event++) {
		if (has_events(profile, row))
			printf(" %*" PRIu64, event_width(profile, event), row->events[event]);
		else
			printf(" %*s", event_width(profile, event), "-");
	}
	putchar('\n');
}

static void print_thread(const struct profile *profile, const struct thread_profile *thread,
			 const struct memsc_usage *whole)
{
	char *name = printable(thread->sum.name);

	printf("%9d  %-20s", thread->sum.tid, name);
	free(name);
	print_figures(profile, &thread->sum, whole);
	if (thread->count == 1 && thread->rows->kind == MEMSC_USAGE_OWN)
		return;
	for (const struct memsc_usage *row = thread->rows; row < thread->rows + thread->count;
	     row++) {
		name = row->kind == MEMSC_USAGE_CALL ? call_name(row->sysno) : NULL;
		printf("%9s    %-18s", "", name ?: kinds[row->kind].text);
		free(name);
		print_figures(profile, row, NULL);
	}
}

static void print_process(const struct profile *profile, const struct process_profile *process)
{
	for (size_t i = 0; i < process->count; i++)
		print_thread(profile, &process->threads[i], &process->threads_sum);
	for (size_t i = 0; i < process->shared.count; i++) {
		printf("%9s  %-20s", "-", kinds[process->shared.rows[i].kind].text);
		print_figures(profile, &process->shared.rows[i], NULL);
	}
	printf("%9s  process %-12d", "", process->sum.pid);
	print_figures(profile, &process->sum, NULL);
}

void profile_print(const struct profile *profile)
{
	const struct events *events = profile->events;

	printf("%s%9s  %-20s %10s %10s %6s", style(STYLE_BOLD), "TID", "THREAD", "CALLS", "CPU-MS",
	       "SHARE");
	for (int event = 0; event < events->count; event++)
		printf(" %*s", event_width(profile, event), events->names[event]);
	printf("%s\n", style(STYLE_PLAIN));
	for (size_t i = 0; i < profile->count; i++)
		print_process(profile, &profile->processes[i]);
	if (!profile->count)
		printf("No thread ran in %.2f s.\n", profile->seconds);
	for (int event = 0; event < events->count; event++)
		if (profile->partial_events >> event & 1)
			printf("%s is too low: it had no counter for some of the time. Name fewer events.\n",
			       events->names[event]);
	if (profile->overflow.ns)
		printf("%.3f ms are left out: a meter has room for %d rows, threads and events.\n",
		       (double)profile->overflow.ns / 1e6, MEMSC_METER_ENTRIES);
}

static json_t *figures_as_json(const struct profile *profile, const struct memsc_usage *row)
{
	json_t *events = json_object();

	for (int event = 0; event < profile->events->count; event++)
		json_object_set_new(events, profile->events->names[event],
				    has_events(profile, row) ?
					    json_integer((json_int_t)row->events[event]) :
					    json_null());
	return json_pack("{sI sI so}", "calls", (json_int_t)row->calls, "ns", (json_int_t)row->ns,
			 "events", events);
}

/* Gives @object a member for each kind from @first to @last, even one that has no row. */
static void add_rows(json_t *object, const struct profile *profile,
		     const struct thread_profile *thread, int first, int last)
{
	for (int kind = first; kind <= last; kind++)
		json_object_set_new(
			object, kinds[kind].key ?: "by_call",
			kinds[kind].key ?
				figures_as_json(profile, &(struct memsc_usage){ .kind = kind }) :
				json_object());
	for (size_t i = 0; i < thread->count; i++) {
		const struct memsc_usage *row = &thread->rows[i];
		char *call = row->kind == MEMSC_USAGE_CALL ? call_name(row->sysno) : NULL;

		json_object_set_new(call ? json_object_get(object, "by_call") : object,
				    call ?: kinds[row->kind].key, figures_as_json(profile, row));
		free(call);
	}
}

static json_t *thread_as_json(const struct profile *profile, const struct thread_profile *thread)
{
	char *name = printable(thread->sum.name);
	json_t *object = json_pack("{si ss so}", "tid", thread->sum.tid, "name", name, "total",
				   figures_as_json(profile, &thread->sum));

	free(name);
	add_rows(object, profile, thread, MEMSC_USAGE_OWN, MEMSC_USAGE_SENDS);
	return object;
}

static json_t *process_as_json(const struct profile *profile, const struct process_profile *process)
{
	json_t *threads = json_array();
	json_t *object = json_pack("{si so so}", "pid", process->sum.pid, "total",
				   figures_as_json(profile, &process->sum), "threads", threads);

	for (size_t i = 0; i < process->count; i++)
		json_array_append_new(threads, thread_as_json(profile, &process->threads[i]));
	add_rows(object, profile, &process->shared, MEMSC_USAGE_SCHEDULER,
		 MEMSC_USAGE_SENDER_POLLING);
	return object;
}

void profile_print_json(const struct profile *profile)
{
	json_t *processes = json_array(), *partial = json_array();

	for (size_t i = 0; i < profile->count; i++)
		json_array_append_new(processes, process_as_json(profile, &profile->processes[i]));
	for (int event = 0; event < profile->events->count; event++)
		if (profile->partial_events >> event & 1)
			json_array_append_new(partial, json_string(profile->events->names[event]));
	print_json(json_pack("{sf so so sI}", "seconds", profile->seconds, "processes", processes,
			     "partial_events", partial, "overflow_ns",
			     (json_int_t)profile->overflow.ns));
}
