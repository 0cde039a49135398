/* SPDX-License-Identifier: GPL-2.0 */
/* The unordered stream, whose entries become jobs, and the completion map. */
#ifndef MEMSC_UNORDERED_H
#define MEMSC_UNORDERED_H

#include "ring/ring.h"

struct memsc_job;
struct memsc_worker;

void memsc_unordered_serve(struct memsc_worker *worker, struct memsc_ring *ring);
void memsc_unordered_dismiss(struct memsc_ring *ring, enum memsc_bounce reason);
bool memsc_unordered_take(struct memsc_job_cache *cache, struct memsc_ring *ring,
			  struct memsc_pool *pool, struct memsc_job **job);
void memsc_unordered_count(struct memsc_ring *ring, unsigned int calls);
void memsc_unordered_finish(struct memsc_job_cache *cache, struct memsc_job *job);
bool memsc_unordered_cancel(struct memsc_ring *ring, unsigned int slot);
void memsc_unordered_abort(struct memsc_ring *ring);

#endif
