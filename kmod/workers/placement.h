/* SPDX-License-Identifier: GPL-2.0 */
/* Finds or starts the pool that suits a ring, for a thread that enters the ring. */
#ifndef MEMSC_PLACEMENT_H
#define MEMSC_PLACEMENT_H

#include "ring/ring.h"

enum memsc_bounce memsc_place_ring(struct memsc_kring *ring, bool if_spare);

#endif
