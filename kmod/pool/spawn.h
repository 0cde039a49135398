/* SPDX-License-Identifier: GPL-2.0 */
/* Starting workers, so that a pool always has one that can poll. */
#ifndef MEMSC_SPAWN_H
#define MEMSC_SPAWN_H

#include "pool.h"

bool memsc_worker_spawn(struct memsc_pool *pool, int cpu);
bool memsc_worker_add_spare(struct memsc_pool *pool);
void memsc_worker_add_runner(struct memsc_pool *pool);

/* False if a poller that blocked would leave the pool unattended. */
static inline bool memsc_worker_ensure_spare(struct memsc_pool *pool)
{
	return likely(READ_ONCE(pool->nr_spares) >= memsc_pool_wants_spare(pool)) ||
	       memsc_worker_add_spare(pool);
}

/* Call before anything that may block for long. A runner is never the poller, so needs no spare. */
static inline bool memsc_worker_may_block(struct memsc_worker *worker)
{
	return likely(READ_ONCE(worker->pool->nr_spares)) || memsc_worker_is_runner(worker) ||
	       memsc_worker_ensure_spare(worker->pool);
}

#endif
