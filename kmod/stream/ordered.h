/* SPDX-License-Identifier: GPL-2.0 */
/* The ordered stream. Only the thread that has claimed it reads or ends its entries. */
#ifndef MEMSC_ORDERED_H
#define MEMSC_ORDERED_H

#include "ring/ring.h"

struct memsc_worker;

unsigned int memsc_ordered_serve(struct memsc_worker *worker, struct memsc_ring *ring,
				 unsigned int limit);
bool memsc_ordered_dismiss(struct memsc_ring *ring, enum memsc_bounce reason);
void memsc_ordered_await_head(struct memsc_ring *ring);
bool memsc_ordered_interrupt(struct memsc_ring *ring, struct memsc_entry *entry);
bool memsc_ordered_finish(struct memsc_worker *worker, struct memsc_ring *ring);
void memsc_ordered_abort(struct memsc_ring *ring);

#endif
