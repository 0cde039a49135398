// SPDX-License-Identifier: GPL-2.0
#include "events.h"

#include <linux/file.h>
#include <linux/nospec.h>
#include <linux/perf_event.h>

#include "compat/symbols.h"

#ifdef CONFIG_PERF_EVENTS

/* Ids are never reused, so the table needs no reference to the event. */
static struct memsc_hash_key key_of(const struct perf_event *event)
{
	return (struct memsc_hash_key){ (event->parent ?: event)->id, MEMSC_KIND_EVENT };
}

static int add(struct memsc_hash *table, struct perf_event *event, unsigned int column)
{
	struct memsc_hash_entry *entry;
	int error = 0;

	if (!(event->attach_state & PERF_ATTACH_TASK))
		return -EINVAL;
	if (IS_ENABLED(CONFIG_SECURITY))
		error = kernel_function(security_perf_event_read)(event);
	if (error)
		return error;
	entry = memsc_hash_get(table, key_of(event));
	if (!entry)
		return -ENOSPC;
	WRITE_ONCE(entry->column, column);
	return 0;
}

int memsc_events_add(struct memsc_hash *table, int fd, unsigned int column)
{
	struct file *file;
	int error;

	if (column >= MEMSC_METER_COLUMNS && column != MEMSC_METER_FOLLOW)
		return -EINVAL;
	file = kernel_function(perf_event_get)(fd);
	if (IS_ERR(file))
		return PTR_ERR(file);
	error = add(table, file->private_data, column);
	fput(file);
	return error;
}

/* The current task's share of an event. perf_event_read_local() refuses one that can be inherited. */
static u64 read_own(struct perf_event *event)
{
	if (event->state == PERF_EVENT_STATE_ACTIVE && event->oncpu == smp_processor_id())
		event->pmu->read(event);
	return local64_read(&event->count);
}

/*
 * Returns whether the meter follows @task. Stores the counts of the events that it has, unless @counts
 * is NULL; that takes the current task, with interrupts off. Of two events in one column the older
 * counts, which comes later in the list.
 */
bool memsc_events_scan(struct memsc_hash *table, struct task_struct *task, u64 *counts)
{
	/* An array before Linux 6.2, and then one pointer. */
	struct perf_event_context __rcu **contexts = (void *)&task->perf_event_ctxp;
	bool follows = false;

	rcu_read_lock();
	for (int i = 0; i < sizeof(task->perf_event_ctxp) / (sizeof(void *)); i++) {
		struct perf_event_context *context = rcu_dereference(contexts[i]);
		struct perf_event *event;

		if (!context)
			continue;
		list_for_each_entry_rcu(event, &context->event_list, event_entry) {
			struct memsc_hash_entry *entry = memsc_hash_find(table, key_of(event));
			unsigned int column;

			if (!entry)
				continue;
			column = READ_ONCE(entry->column);
			if (column == MEMSC_METER_FOLLOW)
				follows = true;
			else if (counts)
				counts[array_index_nospec(column, MEMSC_METER_COLUMNS)] =
					read_own(event);
		}
	}
	rcu_read_unlock();
	return follows;
}

#else

int memsc_events_add(struct memsc_hash *table, int fd, unsigned int column)
{
	return -EBADF;
}

bool memsc_events_scan(struct memsc_hash *table, struct task_struct *task, u64 *counts)
{
	return false;
}

#endif
