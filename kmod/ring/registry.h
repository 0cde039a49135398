/* SPDX-License-Identifier: GPL-2.0 */
/* The live rings, by owner and by id. */
#ifndef MEMSC_REGISTRY_H
#define MEMSC_REGISTRY_H

#include "ring.h"

#define MEMSC_THREAD_RINGS 256

void memsc_registry_init(void);
int memsc_ring_register(struct memsc_kring *ring);
bool memsc_ring_unregister(struct memsc_kring *ring);
int memsc_ring_hand_over(struct memsc_kring *ring, bool release);
struct memsc_kring *memsc_ring_find(u32 id, bool any_owner);
struct memsc_kring *memsc_ring_next_owned(u32 after);
struct memsc_kring *memsc_ring_any_owned(unsigned int flags);

#endif
