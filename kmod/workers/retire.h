/* SPDX-License-Identifier: GPL-2.0 */
/* Takes workers away from rings: when they are idle, near a limit, or on request. */
#ifndef MEMSC_RETIRE_H
#define MEMSC_RETIRE_H

#include "pool/pool.h"

enum memsc_bounce memsc_ring_near_limit(struct memsc_kring *ring, unsigned int new_workers);
bool memsc_retire_unneeded(struct memsc_pool *pool, bool idle);
int memsc_retire(void);
int memsc_make_room(void);

#endif
