/* SPDX-License-Identifier: GPL-2.0 */
/* The live rings, by owner and by id. */
#ifndef MEMSC_REGISTRY_H
#define MEMSC_REGISTRY_H

#include "ring.h"

#define MEMSC_THREAD_RINGS 256

int memsc_ring_register(struct memsc_ring *ring);
bool memsc_ring_unregister(struct memsc_ring *ring);
struct memsc_ring *memsc_ring_find(u32 id);
struct memsc_ring *memsc_ring_next_owned(u32 after);
struct memsc_ring *memsc_ring_any_owned(unsigned int flags);

#endif
