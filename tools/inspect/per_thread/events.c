// SPDX-License-Identifier: MIT
#include "events.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "textio.h"

#define TRACEPOINTS "/sys/kernel/tracing/events"
#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define READ_MISSES(cache)                                                                   \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_READ << 8 | \
				    PERF_COUNT_HW_CACHE_RESULT_MISS << 16

/* As perf names them. */
static const struct {
	const char *name;
	__u32 type;
	__u64 config;
} known[] = {
	{ "cycles", HARDWARE(CPU_CYCLES) },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	{ "L1-dcache-load-misses", READ_MISSES(L1D) },
	{ "L1-icache-load-misses", READ_MISSES(L1I) },
	{ "LLC-load-misses", READ_MISSES(LL) },
	{ "dTLB-load-misses", READ_MISSES(DTLB) },
	{ "iTLB-load-misses", READ_MISSES(ITLB) },
	{ "task-clock", SOFTWARE(TASK_CLOCK) },
	{ "page-faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS) },
};

static __attribute__((noreturn)) void refuse(const char *name)
{
	char *names = "";

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		names = format("%s%s, ", names, known[i].name);
	die("'%s' is no event; use %sa raw one such as r01c2, or a tracepoint such as sched:sched_wakeup",
	    printable(name), names);
}

static __u64 tracepoint_id(const char *name)
{
	const char *colon = strchr(name, ':');
	char *text;
	long id;

	if (strchr(name, '/'))
		refuse(name);
	text = read_text(TRACEPOINTS "/%.*s/%s/id", (int)(colon - name), name, colon + 1);
	if (!text)
		die_errno("cannot find the tracepoint '%s' in " TRACEPOINTS, printable(name));
	id = strtol(text, NULL, 10);
	free(text);
	return id;
}

static bool is_raw(const char *name)
{
	size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;

	return digits && digits <= 2 * sizeof(__u64) && !name[1 + digits];
}

static struct perf_event_attr parse_event(char *name)
{
	struct perf_event_attr event = { .size = sizeof(event) };
	char *mode = strrchr(name, ':');

	if (mode && (!strcasecmp(mode, ":u") || !strcasecmp(mode, ":k"))) {
		event.exclude_kernel = tolower(mode[1]) == 'u';
		event.exclude_user = !event.exclude_kernel;
		event.exclude_hv = 1;
		*mode = '\0';
	}
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (!strcasecmp(name, known[i].name)) {
			event.type = known[i].type;
			event.config = known[i].config;
			return event;
		}
	}
	if (!is_raw(name) && !strchr(name, ':'))
		refuse(name);
	event.type = is_raw(name) ? PERF_TYPE_RAW : PERF_TYPE_TRACEPOINT;
	event.config = is_raw(name) ? strtoull(name + 1, NULL, 16) : tracepoint_id(name);
	return event;
}

void events_parse(struct events *events, const char *list)
{
	char *copy = format("%s", list), *rest = copy;
	int before = events->count;

	for (char *name; (name = strtok_r(rest, ", \t\r\n", &rest));) {
		if (events->count == MEMSC_MAX_EVENTS)
			die("at most %d events can be counted at once", MEMSC_MAX_EVENTS);
		for (int i = 0; i < events->count; i++)
			if (!strcmp(name, events->names[i]))
				die("the event '%s' is named twice", name);
		events->names[events->count] = printable(name);
		events->attributes[events->count++] = parse_event(name);
	}
	if (events->count == before)
		refuse(list);
	free(copy);
}

void events_count(const struct events *events, struct memsc_meter *meter)
{
	for (int i = 0; i < events->count; i++) {
		int error = -memsc_meter_add_event(meter, &events->attributes[i]);
		const char *name = events->names[i];

		if (error == ENOENT || error == EOPNOTSUPP || error == ENODEV)
			die("cannot count %s: this processor, or virtual machine, has no such counter",
			    name);
		if ((error == EACCES || error == EPERM) && !events->attributes[i].exclude_kernel)
			die("cannot count %s: kernel.perf_event_paranoid keeps the kernel's events from you; run as root, or add ':u' for those in user mode",
			    name);
		if (error > 0)
			die("cannot count %s: %s", name, strerror(error));
	}
}
