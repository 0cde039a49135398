/* SPDX-License-Identifier: GPL-2.0 */
/* Taking entries off the unordered stream: each call or chain becomes a job, or bounces. */
#ifndef MEMSC_UNORDERED_H
#define MEMSC_UNORDERED_H

#include "ring/ring.h"

unsigned int memsc_unordered_take(struct memsc_kring *ring, struct memsc_job_queue *queue,
				  struct list_head *jobs);
void memsc_unordered_dismiss(struct memsc_kring *ring, enum memsc_bounce reason);

#endif
