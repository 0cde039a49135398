/* SPDX-License-Identifier: MIT */
/* The table of fibers, and their thread ids. All of this is under the roster's latch. */
#ifndef MEMSC_ROSTER_H
#define MEMSC_ROSTER_H

#include "scheduler.h"

/* No id that the kernel gives out is this high. */
#define FIRST_VIRTUAL_TID (1 << 22)

/* A cleared fiber with a virtual id, or null. */
memsc_hidden struct memsc_fiber *memsc_roster_add(void);
memsc_hidden void memsc_roster_remove(struct memsc_fiber *fiber);
/* The live fiber with that virtual id, or null. */
memsc_hidden struct memsc_fiber *memsc_roster_find(int tid);

static inline bool is_virtual(long tid)
{
	return (int)tid >= FIRST_VIRTUAL_TID;
}

static inline struct memsc_fiber *roster_at(unsigned int index)
{
	return &memsc_scheduler.chunks[index / FIBER_CHUNK][index % FIBER_CHUNK];
}

#define for_each_fiber(fiber)                                                           \
	for (unsigned int index = 0; index < memsc_scheduler.nr_made; index++)          \
		for (struct memsc_fiber *fiber = roster_at(index); fiber && fiber->tid; \
		     fiber = NULL)

#endif
