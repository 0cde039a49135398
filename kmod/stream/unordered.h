/* SPDX-License-Identifier: GPL-2.0 */
/* The unordered stream: taking its entries as jobs, canceling those, and publishing their results. */
#ifndef MEMSC_UNORDERED_H
#define MEMSC_UNORDERED_H

#include "ring/ring.h"

unsigned int memsc_unordered_take(struct memsc_kring *ring, struct memsc_job_queue *queue,
				  struct list_head *jobs);
unsigned int memsc_unordered_complete(struct list_head *jobs);
void memsc_unordered_count(struct memsc_kring *ring, unsigned int calls);
void memsc_unordered_dismiss(struct memsc_kring *ring, enum memsc_bounce reason);
bool memsc_unordered_cancel(struct memsc_kring *ring, unsigned int slot);
void memsc_unordered_abort(struct memsc_kring *ring);

#endif
