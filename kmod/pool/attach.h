/* SPDX-License-Identifier: GPL-2.0 */
/* The link between a ring and its pool, and what the ring's control page says about it. */
#ifndef MEMSC_ATTACH_H
#define MEMSC_ATTACH_H

#include "pool.h"

struct memsc_pool *memsc_ring_get_pool(struct memsc_kring *ring);
void memsc_attach_to(struct memsc_kring *ring, struct memsc_pool *pool, unsigned int bit);
void memsc_detach(struct memsc_kring *ring);
bool memsc_detach_idle(struct memsc_kring *ring, struct memsc_pool *pool, bool insist);
void memsc_follow_owner(struct memsc_kring *ring);
void memsc_ring_ask_to_move(struct memsc_kring *ring, struct memsc_pool *pool);
bool memsc_set_polled(struct memsc_kring *ring, struct memsc_pool *pool, bool polled);
void memsc_kick(struct memsc_kring *ring);
void memsc_hand_back(struct memsc_kring *ring);

#endif
