/* SPDX-License-Identifier: GPL-2.0 */
/* What the threads that share a ring trap for. Any number of them may be here at once. */
#ifndef MEMSC_SHARED_H
#define MEMSC_SHARED_H

#include "ring/ring.h"

int memsc_shared_enter(struct memsc_ring *ring, const struct memsc_enter *enter);
int memsc_shared_cancel(struct memsc_ring *ring, unsigned int slot);

#endif
