// SPDX-License-Identifier: MIT
#include "thread_table.h"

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
		*chunk = memsc_reserve_memory(FIBER_CHUNK * sizeof(**chunk));
	if (!*chunk)
		return NULL;
	scheduler->nr_made++;
	fiber_at(index)->index = index;
	return fiber_at(index);
}

struct memsc_fiber *memsc_thread_table_add(void)
{
	struct memsc_fiber *fiber = memsc_scheduler.unused;

	if (fiber)
		memsc_scheduler.unused = fiber->next;
	else
		fiber = make();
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
	fiber->next = memsc_scheduler.unused;
	memsc_scheduler.unused = fiber;
	memsc_scheduler.nr_live--;
}

struct memsc_fiber *memsc_thread_table_find(int tid)
{
	unsigned int index = (unsigned int)tid % MAX_FIBERS;

	if (!is_virtual(tid) || index >= memsc_scheduler.nr_made || fiber_at(index)->tid != tid)
		return NULL;
	return fiber_at(index);
}
