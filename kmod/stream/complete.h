/* SPDX-License-Identifier: GPL-2.0 */
/* Publishing the results of unordered calls: their entries, the completion map and the counter. */
#ifndef MEMSC_COMPLETE_H
#define MEMSC_COMPLETE_H

#include "pool/worker.h"

void memsc_complete_direct(struct memsc_worker *worker);
unsigned int memsc_complete_jobs(struct list_head *jobs);
void memsc_complete_count(struct memsc_kring *ring, unsigned int calls);
void memsc_complete_mark(struct memsc_kring *ring, unsigned int word, unsigned long bits);

#endif
