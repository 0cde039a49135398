/* SPDX-License-Identifier: MIT */
/*
 * The pool: serves one ring in user space, where the module does not. Only the ring's owner calls
 * these functions. They leave errno alone, and are no cancellation points.
 */
#ifndef MEMSC_POOL_H
#define MEMSC_POOL_H

#include "client.h"

/* The state of a bounced entry that the pool has taken on. */
#define MEMSC_ADOPTED MEMSC_STATE_USER

enum memsc_pool_mode {
	MEMSC_POOL_POLLS, /* a thread polls the ring */
	MEMSC_POOL_TRAPS, /* the owner attempts each call as it posts it */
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
/* For a new pool and streams that have been in use. The program may have @watched the eventfd. */
memsc_hidden void memsc_pool_take_over(struct memsc_pool *pool, int ordered, int unordered,
				       bool watched);
/* Every call must have ended or been written off. */
memsc_hidden void memsc_pool_destroy(struct memsc_pool *pool);

/* The counterparts of the module's ioctls. */
memsc_hidden void memsc_pool_enter(struct memsc_pool *pool);
memsc_hidden int memsc_pool_cancel(struct memsc_pool *pool, int slot);
memsc_hidden void memsc_pool_set_eventfd(struct memsc_pool *pool, int fd);

/* Goes on with the calls whose files have become ready, or whose deadlines have passed. */
memsc_hidden void memsc_pool_poll(struct memsc_pool *pool);
/* Goes on with the calls that other threads have left to the owner. Cheap if there are none. */
memsc_hidden void memsc_pool_catch_up(struct memsc_pool *pool);

/*
 * Gives what a sleep must watch beside the eventfd, or -1; memsc_pool_poll() must follow it. False
 * if the pool has no descriptors, so that the sleep must be short.
 */
memsc_hidden bool memsc_pool_prepare_sleep(struct memsc_pool *pool, int *fd);

/* Makes a descriptor that is readable when the eventfd is, or memsc_pool_poll() has work. */
memsc_hidden int memsc_pool_descriptor(struct memsc_pool *pool);

/* Takes on the bounced steps of a call, and attempts them on the calling thread. */
memsc_hidden void memsc_pool_adopt(struct memsc_pool *pool, int slot, bool ordered, __u64 deadline);

/* True in a signal handler that has interrupted one of these functions. */
memsc_hidden bool memsc_pool_entered(const struct memsc_pool *pool);

/* The calls that have run in the pool and do not count as served. */
memsc_hidden __u64 memsc_pool_trapped(const struct memsc_pool *pool);

#endif
