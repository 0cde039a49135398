// SPDX-License-Identifier: MIT
#include "usage.h"

#include <stdlib.h>
#include <string.h>

#define SAME(name) ((int)MEMSC_USAGE_##name == (int)MEMSC_WORK_##name)

_Static_assert(SAME(OWN) && SAME(CALL) && SAME(SENDS) && SAME(SCHEDULER) && SAME(WORKER_POLLING) &&
		       SAME(SENDER_POLLING) && SAME(OVERFLOW),
	       "the kinds are the module's");
_Static_assert(MEMSC_MAX_EVENTS == MEMSC_METER_COLUMNS, "every event has a column");

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int in_order(const void *left, const void *right)
{
	const struct memsc_usage *a = left, *b = right;

	return ORDER(a->pid, b->pid)	       ?:
		       ORDER(a->tid, b->tid)   ?:
		       ORDER(a->kind, b->kind) ?:
						 ORDER(a->sysno, b->sysno);
}

/* Names the rows of one kernel thread or fiber, or moves a carrier's to the scheduler. */
static void settle_thread(struct memsc_usage *first, struct memsc_usage *end)
{
	bool is_carrier = end[-1].kind == MEMSC_USAGE_SCHEDULER;

	for (struct memsc_usage *row = first; row < end; row++) {
		/* A carrier counts as a thread until its first label. */
		if (is_carrier && (row->kind == MEMSC_USAGE_OWN || row == end - 1)) {
			row->kind = MEMSC_USAGE_SCHEDULER;
			row->tid = 0;
			memset(row->name, 0, sizeof(row->name));
		} else if (first->kind == MEMSC_USAGE_OWN && row != first) {
			memcpy(row->name, first->name, sizeof(row->name));
		}
	}
}

static bool is_idle(const struct memsc_usage *row)
{
	uint64_t any = row->calls | row->ns;

	for (int event = 0; event < MEMSC_MAX_EVENTS; event++)
		any |= row->events[event];
	return !any;
}

/* Adds up the rows that have the same place in the order, and drops the idle ones. */
static size_t merge(struct memsc_usage *rows, size_t count)
{
	size_t kept = 0;

	for (const struct memsc_usage *row = rows; row < rows + count; row++) {
		if (kept && !in_order(&rows[kept - 1], row)) {
			rows[kept - 1].calls += row->calls;
			rows[kept - 1].ns += row->ns;
			for (int event = 0; event < MEMSC_MAX_EVENTS; event++)
				rows[kept - 1].events[event] += row->events[event];
		} else if (!is_idle(row)) {
			rows[kept++] = *row;
		}
	}
	return kept;
}

size_t memsc_usage_from_rows(struct memsc_usage *usage, const struct memsc_meter_row *rows,
			     size_t count)
{
	for (size_t i = 0; i < count; i++) {
		usage[i] = (struct memsc_usage){
			.pid = rows[i].pid,
			.tid = rows[i].tid,
			.kind = rows[i].work,
			.sysno = rows[i].nr,
			.calls = rows[i].calls,
			.ns = rows[i].ns,
		};
		memcpy(usage[i].name, rows[i].name, sizeof(usage[i].name));
		memcpy(usage[i].events, rows[i].events, sizeof(usage[i].events));
	}
	qsort(usage, count, sizeof(*usage), in_order);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && usage[end].pid == usage[first].pid &&
		       usage[end].tid == usage[first].tid)
			end++;
		settle_thread(usage + first, usage + end);
	}
	qsort(usage, count, sizeof(*usage), in_order);
	return merge(usage, count);
}
