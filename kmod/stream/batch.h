/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A batch ring has no workers: its calls are made by whichever thread enters it, as that thread. On
 * a core that a worker would have to share, this saves two context switches for each batch.
 */
#ifndef MEMSC_BATCH_H
#define MEMSC_BATCH_H

#include "ring/ring.h"

void memsc_batch_run(struct memsc_kring *ring);
void memsc_batch_drain(struct memsc_kring *ring);

#endif
