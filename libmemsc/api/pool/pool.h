/* SPDX-License-Identifier: MIT */
/*
 * The pool: helper threads that serve one ring as the module would. Only the ring's owner calls
 * these functions. They leave errno alone, and are no cancellation points.
 */
#ifndef MEMSC_POOL_H
#define MEMSC_POOL_H

#include "client.h"

/* The state of a bounced entry that the pool has taken on. */
#define MEMSC_ADOPTED MEMSC_STATE_USER

enum memsc_pool_mode {
	MEMSC_POOL_POLLS, /* a helper polls the ring */
	MEMSC_POOL_TRAPS, /* the owner runs each call as it posts it, unless that would block */
	MEMSC_POOL_ADOPTS, /* the module serves the ring, and the pool only what bounces */
};

struct memsc_pool;

/* Whether the calling thread may run on more than one CPU. */
memsc_hidden bool memsc_several_cpus(void);

/* Lays out a ring in ordinary memory. memsc_client_destroy() unmaps it. */
memsc_hidden int memsc_pool_map_ring(struct memsc_client *client, unsigned int slots);

/* Starts no thread yet. NULL when out of memory. */
memsc_hidden struct memsc_pool *memsc_pool_create(const struct memsc_client *client,
						  enum memsc_pool_mode mode);
/* For a new pool that takes over streams which have been in use. */
memsc_hidden void memsc_pool_start_at(struct memsc_pool *pool, int ordered, int unordered);
/* Every call must have ended or been written off. */
memsc_hidden void memsc_pool_destroy(struct memsc_pool *pool);

/* The counterparts of the module's ioctls. @slot may be negative in memsc_pool_sleep(). */
memsc_hidden void memsc_pool_enter(struct memsc_pool *pool);
memsc_hidden void memsc_pool_sleep(struct memsc_pool *pool, int slot, bool unordered,
				   __u64 deadline);
memsc_hidden int memsc_pool_cancel(struct memsc_pool *pool, int slot);
memsc_hidden void memsc_pool_set_eventfd(struct memsc_pool *pool, int fd);

/*
 * Runs the bounced steps of a call on the calling thread. If one would block, it returns false,
 * and memsc_pool_hand_over() must follow, to pass the rest to a helper.
 */
memsc_hidden bool memsc_pool_adopt(struct memsc_pool *pool, int slot, bool ordered, __u64 deadline);
memsc_hidden void memsc_pool_hand_over(struct memsc_pool *pool, int slot);

/* From now on, calls run only in threads that have the owner's present context. */
memsc_hidden void memsc_pool_renew(struct memsc_pool *pool);

/* The calls that have run in the pool and do not count as served. */
memsc_hidden __u64 memsc_pool_trapped(const struct memsc_pool *pool);

#endif
