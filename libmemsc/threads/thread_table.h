/* SPDX-License-Identifier: MIT */
/* The table of fibers, with their thread ids and names. */
#ifndef MEMSC_THREAD_TABLE_H
#define MEMSC_THREAD_TABLE_H

#include "scheduler.h"

/* No id that the kernel gives out is this high. */
#define FIRST_VIRTUAL_TID (1 << 22)

/* Sets or gets a fiber's name. False if the kernel keeps that. */
memsc_hidden bool memsc_fiber_name(struct memsc_fiber *fiber, char name[16], bool set);
/* If the running fiber is bound, gives its name to the kernel thread. */
memsc_hidden void memsc_fiber_finish_binding(struct memsc_fiber *self);

/* The rest is under the table's lock. This returns a cleared fiber with a virtual id, or null. */
memsc_hidden struct memsc_fiber *memsc_thread_table_add(void);
memsc_hidden void memsc_thread_table_remove(struct memsc_fiber *fiber);
/* The live fiber with that virtual id, or null. */
memsc_hidden struct memsc_fiber *memsc_thread_table_find(int tid);

static inline bool is_virtual(long tid)
{
	return (int)tid >= FIRST_VIRTUAL_TID;
}

static inline struct memsc_fiber *fiber_at(unsigned int index)
{
	return &memsc_scheduler.chunks[index / FIBER_CHUNK][index % FIBER_CHUNK];
}

#define for_each_fiber(fiber)                                                  \
	for (unsigned int index = 0; index < memsc_scheduler.nr_made; index++) \
		for (struct memsc_fiber *fiber = fiber_at(index); fiber && fiber->tid; fiber = NULL)

#endif
