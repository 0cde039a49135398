/* SPDX-License-Identifier: GPL-2.0 */
/* Which pool of workers serves a ring. */
#ifndef MEMSC_ATTACH_H
#define MEMSC_ATTACH_H

#include "ring/ring.h"

/* For the owner, or any thread that shares the ring and has the owner's context. */
void memsc_follow_owner(struct memsc_ring *ring);
bool memsc_attach_needed(struct memsc_ring *ring);
enum memsc_bounce memsc_attach(struct memsc_ring *ring, bool if_spare);
bool memsc_attach_review(struct memsc_ring *ring);
int memsc_retire(void);
int memsc_make_room(void);

/* For anyone. */
bool memsc_attach_shed(struct memsc_pool *pool, bool idle);
void memsc_detach(struct memsc_ring *ring);
void memsc_misfit(struct memsc_ring *ring, struct memsc_pool *pool);
bool memsc_set_polled(struct memsc_ring *ring, struct memsc_pool *pool, bool polled);
void memsc_kick(struct memsc_ring *ring);
void memsc_hand_back(struct memsc_ring *ring);

#endif
