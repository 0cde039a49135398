/* SPDX-License-Identifier: GPL-2.0 */
/* A ring's table of jobs: those in flight, which a cancel finds by slot, and the free ones. */
#ifndef MEMSC_TABLE_H
#define MEMSC_TABLE_H

#include "job.h"

bool memsc_table_grow(struct memsc_kring *ring, unsigned int steps);
bool memsc_table_cancel(struct memsc_kring *ring, unsigned int slot);
void memsc_table_abort(struct memsc_kring *ring);

/* For the rest the caller holds the ring's lock, and @slot is one that memsc_ring_entry() has found. */
struct memsc_job *memsc_table_find(struct memsc_kring *ring, unsigned int slot);
void memsc_table_recycle(struct memsc_kring *ring, struct list_head *jobs, unsigned int count);
void memsc_table_shrink(struct memsc_kring *ring);

#endif
