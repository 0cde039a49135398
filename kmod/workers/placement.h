/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finds or starts the pool that suits a ring. For the ring's owner, or a thread that shares the
 * ring and has the owner's context.
 */
#ifndef MEMSC_PLACEMENT_H
#define MEMSC_PLACEMENT_H

#include "ring/ring.h"

bool memsc_attach_needed(struct memsc_ring *ring);
enum memsc_bounce memsc_attach(struct memsc_ring *ring, bool if_spare);
bool memsc_attach_review(struct memsc_ring *ring);

#endif
