/* SPDX-License-Identifier: GPL-2.0 */
/* The end of a ring: it leaves its pool, and its calls are interrupted. */
#ifndef MEMSC_TEARDOWN_H
#define MEMSC_TEARDOWN_H

#include "ring/ring.h"

void memsc_ring_kill(struct memsc_kring *ring);
void memsc_rings_kill_owned(void);
void memsc_rings_kill_all(struct memsc_process *process);

#endif
