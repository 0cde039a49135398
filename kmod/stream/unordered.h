/* SPDX-License-Identifier: GPL-2.0 */
/* Taking entries off the unordered stream: each becomes a direct call or a job, or bounces. */
#ifndef MEMSC_UNORDERED_H
#define MEMSC_UNORDERED_H

#include "pool/worker.h"

unsigned int memsc_unordered_take(struct memsc_kring *ring, struct memsc_worker *worker,
				  struct list_head *jobs);
void memsc_unordered_dismiss(struct memsc_kring *ring, enum memsc_bounce reason);

#endif
