// SPDX-License-Identifier: MIT
#include "counters.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "arch.h"
#include "memsc_meter_abi.h"

#define SENDER_NAME "memsc-scan/"
/*
 * A thread that starts during a listing may be missing from it and have inherited nothing, so the
 * threads are listed again until none is new. A process that keeps starting them gets this many.
 */
#define LISTINGS 4

void memsc_counters_init(struct counter_set *set, int meter)
{
	const struct perf_event_attr dummy = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(dummy),
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};

	*set = (struct counter_set){ .meter = meter, .count = COUNTER_EVENTS };
	/*
	 * At a switch between two threads that have the same events, the kernel exchanges their lists
	 * and, for inherit_stat, the counts pair by pair. An inherited list is in another order than the
	 * original, so this event, which is not inherited, keeps the two from being the same.
	 */
	set->attributes[COUNTER_ANCHOR] = dummy;
	set->attributes[COUNTER_MARK] = dummy;
	set->attributes[COUNTER_MARK].inherit = 1;
}

static void close_from(struct counted_threads *threads, unsigned int first)
{
	for (size_t i = 0; i < threads->count; i++) {
		struct counted_thread *thread = &threads->list[i];

		while (thread->opened > first)
			if (thread->fds[--thread->opened] >= 0)
				memsc_trap(__NR_close, thread->fds[thread->opened]);
	}
}

void memsc_counters_free(struct counter_set *set)
{
	close_from(&set->threads, 0);
	close_from(&set->senders, 0);
	free(set->threads.list);
	free(set->senders.list);
}

static struct counted_thread *append(struct counted_threads *threads, int tid)
{
	if (threads->count == threads->room) {
		size_t room = 2 * threads->room + 1;
		void *list = reallocarray(threads->list, room, sizeof(*threads->list));

		if (!list)
			return NULL;
		threads->list = list;
		threads->room = room;
	}
	threads->list[threads->count] = (struct counted_thread){ .tid = tid };
	return &threads->list[threads->count++];
}

/* Opens the thread's next counter, and tells the module of it. Returns 0 or -errno. */
static int open_next(struct counter_set *set, struct counted_thread *thread)
{
	unsigned int index = thread->opened;
	struct memsc_meter_event event = {
		.fd = (int)memsc_trap(__NR_perf_event_open, &set->attributes[index], thread->tid,
				      -1, -1, PERF_FLAG_FD_CLOEXEC),
		.column = index == COUNTER_MARK ? MEMSC_METER_FOLLOW : index - COUNTER_EVENTS,
	};
	int error = event.fd < 0 ? event.fd : 0;

	if (!error && index != COUNTER_ANCHOR)
		error = (int)memsc_trap(__NR_ioctl, set->meter, MEMSC_IOC_METER_ADD, &event);
	if (!error)
		thread->fds[thread->opened++] = event.fd;
	else if (event.fd >= 0)
		memsc_trap(__NR_close, event.fd);
	return error;
}

static int open_rest(struct counter_set *set, struct counted_thread *thread)
{
	int error = 0;

	while (!error && thread->opened < set->count)
		error = open_next(set, thread);
	return error;
}

static int by_id(const void *left, const void *right)
{
	return ((const struct counted_thread *)left)->tid -
	       ((const struct counted_thread *)right)->tid;
}

/* The next entry that is a number, or 0. */
static int next_id(DIR *directory)
{
	for (struct dirent *entry; (entry = readdir(directory));) {
		long id = strtol(entry->d_name, NULL, 10);

		if (id > 0)
			return (int)id;
	}
	return 0;
}

/* Gives the listed threads their counters. Returns 0 or -errno: -ESRCH if all have exited. */
static int open_listed(struct counter_set *set, DIR *tasks)
{
	struct counted_threads *threads = &set->threads;
	size_t sorted = threads->count;
	bool any = false;
	int error = 0;

	for (int tid; !error && (tid = next_id(tasks));) {
		struct counted_thread wanted = { .tid = tid }, *thread = NULL;

		if (sorted)
			thread = bsearch(&wanted, threads->list, sorted, sizeof(wanted), by_id);
		thread = thread ?: append(threads, tid);
		error = thread ? open_rest(set, thread) : -ENOMEM;
		any |= !error;
		if (error == -ESRCH)
			error = 0;
	}
	if (threads->count)
		qsort(threads->list, threads->count, sizeof(*threads->list), by_id);
	return error ?: any ? 0 : -ESRCH;
}

int memsc_counters_open(struct counter_set *set, int pid)
{
	char path[sizeof("/proc/2147483647/task")];
	DIR *tasks;
	int error = 0;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	tasks = opendir(path);
	if (!tasks)
		return errno == ENOENT ? -ESRCH : -errno;
	for (int listing = 0; !error && listing < LISTINGS; listing++) {
		size_t before = set->threads.count;

		rewinddir(tasks);
		error = open_listed(set, tasks);
		if (set->threads.count == before)
			break;
	}
	closedir(tasks);
	return error;
}

static bool is_sender(int pid)
{
	char path[sizeof("/proc/2147483647/comm")], name[sizeof(SENDER_NAME)] = "";

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	memsc_read_and_close(memsc_open_to_read(path), name, sizeof(name) - 1);
	return !strcmp(name, SENDER_NAME);
}

/* False if there is none to be seen, as in a container. */
static bool find_senders(struct counted_threads *senders)
{
	DIR *processes = opendir("/proc");
	bool all = true;

	if (!processes)
		return false;
	for (int pid; all && (pid = next_id(processes));) {
		struct counted_thread *sender;

		if (!is_sender(pid))
			continue;
		sender = append(senders, pid);
		all = sender;
		while (sender && sender->opened < COUNTER_EVENTS)
			sender->fds[sender->opened++] = -1;
	}
	closedir(processes);
	return all && senders->count;
}

int memsc_counters_add(struct counter_set *set, const struct perf_event_attr *event)
{
	size_t size = event->size ?: PERF_ATTR_SIZE_VER0;
	struct perf_event_attr *copy;

	if (set->count == COUNTERS)
		return -ENOSPC;
	copy = memset(&set->attributes[set->count], 0, sizeof(*copy));
	for (size_t at = sizeof(*copy); at < size; at++)
		if (((const char *)event)[at])
			return -E2BIG;
	memcpy(copy, event, size < sizeof(*copy) ? size : sizeof(*copy));
	copy->size = sizeof(*copy);
	copy->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	copy->disabled = 0;
	copy->inherit = 1;
	copy->inherit_stat = 1;

	if (set->count++ == COUNTER_EVENTS)
		set->senders_counted = find_senders(&set->senders);
	for (size_t i = 0; set->senders_counted && i < set->senders.count; i++)
		set->senders_counted = !open_rest(set, &set->senders.list[i]);
	/* Some senders' events, but not all, would pass for the whole. */
	if (!set->senders_counted)
		close_from(&set->senders, 0);
	return (int)(set->count - COUNTER_EVENTS - 1);
}

void memsc_counters_drop_last(struct counter_set *set)
{
	set->count--;
	close_from(&set->threads, set->count);
	close_from(&set->senders, set->count);
	if (set->count == COUNTER_EVENTS)
		set->senders.count = 0;
}

static uint64_t missed_ns(const struct counted_threads *threads, unsigned int index)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < threads->count; i++) {
		struct {
			uint64_t count, enabled, running;
		} reading = { 0 };

		if (threads->list[i].opened > index)
			memsc_trap(__NR_read, threads->list[i].fds[index], &reading,
				   sizeof(reading));
		sum += reading.enabled - reading.running;
	}
	return sum;
}

unsigned int memsc_counters_missed(struct counter_set *set)
{
	unsigned int events = 0;

	for (unsigned int index = COUNTER_EVENTS; index < set->count; index++) {
		uint64_t *before = &set->missed_ns[index - COUNTER_EVENTS];
		uint64_t now = missed_ns(&set->threads, index) + missed_ns(&set->senders, index);

		events |= (unsigned int)(now > *before) << (index - COUNTER_EVENTS);
		*before = now;
	}
	return events;
}
