// SPDX-License-Identifier: MIT
#include "profile.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

static void add(struct memsc_usage *sum, const struct memsc_usage *part)
{
	sum->calls += part->calls;
	sum->ns += part->ns;
	for (int event = 0; event < MEMSC_MAX_EVENTS; event++)
		sum->events[event] += part->events[event];
}

static int longest_first(const struct memsc_usage *a, const struct memsc_usage *b)
{
	return (a->ns < b->ns) - (a->ns > b->ns);
}

static int by_row(const void *left, const void *right)
{
	const struct memsc_usage *a = left, *b = right;

	return (int)a->kind - (int)b->kind ?: longest_first(a, b);
}

static int by_thread(const void *left, const void *right)
{
	return longest_first(&((const struct thread_profile *)left)->sum,
			     &((const struct thread_profile *)right)->sum);
}

static int by_process(const void *left, const void *right)
{
	return longest_first(&((const struct process_profile *)left)->sum,
			     &((const struct process_profile *)right)->sum);
}

/* Takes the rows from @first on that are of its thread. */
static struct thread_profile take_thread(struct memsc_usage *first, const struct memsc_usage *end)
{
	struct thread_profile thread = { first, .sum = { .pid = first->pid, .tid = first->tid } };

	memcpy(thread.sum.name, first->name, sizeof(first->name));
	for (struct memsc_usage *row = first; row < end && row->tid == first->tid; row++) {
		add(&thread.sum, row);
		thread.count++;
	}
	qsort(first, thread.count, sizeof(*first), by_row);
	return thread;
}

static struct process_profile make_process(struct memsc_usage *row, const struct memsc_usage *end)
{
	struct process_profile process = { .sum = { .pid = row->pid } };

	process.threads = allocated(calloc(end - row, sizeof(*process.threads)));
	while (row < end) {
		struct thread_profile thread = take_thread(row, end);

		add(&process.sum, &thread.sum);
		if (row->tid) {
			add(&process.threads_sum, &thread.sum);
			process.threads[process.count++] = thread;
		} else {
			process.shared = thread;
		}
		row += thread.count;
	}
	qsort(process.threads, process.count, sizeof(*process.threads), by_thread);
	return process;
}

struct profile profile_make(const struct memsc_reading *reading, const struct events *events,
			    double seconds)
{
	struct profile profile = {
		.seconds = seconds,
		.events = events,
		.partial_events = reading->partial_events,
		.sender_events = reading->sender_events,
		.processes = allocated(calloc(reading->count + 1, sizeof(*profile.processes))),
		.rows = allocated(calloc(reading->count + 1, sizeof(*profile.rows))),
	};
	struct memsc_usage *first = profile.rows, *end = first;
	pid_t self = getpid();

	for (size_t i = 0; i < reading->count; i++) {
		if (reading->rows[i].kind == MEMSC_USAGE_OVERFLOW)
			profile.overflow = reading->rows[i];
		else if (reading->rows[i].pid != self)
			*end++ = reading->rows[i];
	}
	for (struct memsc_usage *next = first; first < end; first = next) {
		while (next < end && next->pid == first->pid)
			next++;
		profile.processes[profile.count++] = make_process(first, next);
	}
	qsort(profile.processes, profile.count, sizeof(*profile.processes), by_process);
	return profile;
}

void profile_free(struct profile *profile)
{
	for (size_t i = 0; i < profile->count; i++)
		free(profile->processes[i].threads);
	free(profile->processes);
	free(profile->rows);
}
