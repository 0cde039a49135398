// SPDX-License-Identifier: MIT
#include "thread_table.h"

#include <string.h>
#include <sys/prctl.h>

#include "labels.h"

/* Keeps ids below 2^28, since a CPU clock's id has no room for more. */
#define GENERATIONS 1000

static struct memsc_fiber *make(void)
{
	struct scheduler *scheduler = &memsc_scheduler;
	unsigned int index = scheduler->nr_made;
	struct memsc_fiber **chunk = &scheduler->chunks[index / FIBER_CHUNK];

	if (index == MAX_FIBERS)
		return NULL;
	if (!*chunk)
		*chunk = reserve_memory(FIBER_CHUNK * sizeof(**chunk));
	if (!*chunk)
		return NULL;
	scheduler->nr_made++;
	fiber_at(index)->index = index;
	return fiber_at(index);
}

struct memsc_fiber *memsc_thread_table_add(void)
{
	struct memsc_fiber *fiber =
		memsc_container(memsc_list_pop(&memsc_scheduler.unused), struct memsc_fiber, link) ?:
			make();

	if (!fiber)
		return NULL;
	*fiber = (struct memsc_fiber){
		.index = fiber->index,
		.generation = (fiber->generation + 1) % GENERATIONS,
	};
	fiber->tid = (int)(FIRST_VIRTUAL_TID + fiber->generation * MAX_FIBERS + fiber->index);
	memsc_scheduler.nr_live++;
	return fiber;
}

void memsc_thread_table_remove(struct memsc_fiber *fiber)
{
	write_once(fiber->tid, 0);
	write_once(fiber->carrier, NULL);
	write_once(fiber->state, 0);
	memsc_list_insert(&memsc_scheduler.unused, &fiber->link, NULL);
	memsc_scheduler.nr_live--;
}

struct memsc_fiber *memsc_thread_table_find(int tid)
{
	unsigned int index = (unsigned int)tid % MAX_FIBERS;

	if (!is_virtual(tid) || index >= memsc_scheduler.nr_made || fiber_at(index)->tid != tid)
		return NULL;
	return fiber_at(index);
}

void memsc_fiber_finish_binding(struct memsc_fiber *self)
{
	if (self->fully_bound || !is_bound(self))
		return;
	mutex_lock(&memsc_scheduler.table_lock);
	/* Once the scheduler has closed, a filter may forbid prctl(). The name then stays here. */
	if (!memsc_scheduler.closed) {
		memsc_trap(__NR_prctl, PR_SET_NAME, self->name);
		self->fully_bound = true;
	}
	mutex_unlock(&memsc_scheduler.table_lock);
}

bool memsc_fiber_name(struct memsc_fiber *fiber, char name[16], bool set)
{
	bool virtual;

	mutex_lock(&memsc_scheduler.table_lock);
	virtual = !fiber->fully_bound;
	if (virtual && set) {
		strncpy(fiber->name, name, sizeof(fiber->name) - 1);
		memsc_labels_rename(fiber);
	} else if (virtual) {
		memcpy(name, fiber->name, sizeof(fiber->name));
	}
	mutex_unlock(&memsc_scheduler.table_lock);
	return virtual;
}
