/* SPDX-License-Identifier: MIT */
/*
 * The fallback serves one ring in user space, where the module does not. Only the ring's owner
 * calls these functions. They leave errno alone, and are no cancellation points.
 */
#ifndef MEMSC_FALLBACK_H
#define MEMSC_FALLBACK_H

#include "client.h"

/* The state of a bounced entry that the fallback has taken on. */
#define MEMSC_ADOPTED MEMSC_STATE_USER

enum memsc_fallback_mode {
	MEMSC_FALLBACK_THREAD, /* a thread polls the ring */
	MEMSC_FALLBACK_TRAP, /* the owner attempts each call as it posts it */
	MEMSC_FALLBACK_BOUNCES, /* the module serves the ring, and the fallback only what bounces */
};

struct memsc_fallback;

/* Whether the calling thread may run on more than one CPU. */
memsc_hidden bool memsc_several_cpus(void);

/* Lays out a ring in ordinary memory. memsc_client_destroy() unmaps it. */
memsc_hidden int memsc_fallback_map_ring(struct memsc_client *client, unsigned int slots);

/* Starts no thread yet. NULL when out of memory. */
memsc_hidden struct memsc_fallback *memsc_fallback_create(const struct memsc_client *client,
							  enum memsc_fallback_mode mode);
/* For a new fallback and streams that have been in use. The program may have @watched the eventfd. */
memsc_hidden void memsc_fallback_take_over(struct memsc_fallback *server, int ordered,
					   int unordered, bool watched);
/* Every call must have ended or been written off. */
memsc_hidden void memsc_fallback_destroy(struct memsc_fallback *server);

/*
 * For MEMSC_FALLBACK_TRAP: attempts a transfer that may start now, without making a job of it. False
 * if it has to wait. It must then be posted in @slot and submitted, and goes on where it stopped.
 */
memsc_hidden bool memsc_fallback_try(struct memsc_fallback *server, unsigned int slot, long nr,
				     const long args[6], long *result);

/* The counterparts of the module's ioctls. */
memsc_hidden void memsc_fallback_release(struct memsc_fallback *server);
memsc_hidden void memsc_fallback_acquire(struct memsc_fallback *server);
memsc_hidden void memsc_fallback_enter(struct memsc_fallback *server);
memsc_hidden int memsc_fallback_cancel(struct memsc_fallback *server, int slot);
/* @epoll is -1, or a set that the program watches. The files that only the owner can poll join it. */
memsc_hidden void memsc_fallback_set_eventfd(struct memsc_fallback *server, int fd, int epoll);

/* For a multishot call that ends, before the program may close its descriptor. */
memsc_hidden void memsc_fallback_leave_file(struct memsc_fallback *server, int fd);

/* Goes on with the calls whose files have become ready, or whose deadlines have passed. */
memsc_hidden void memsc_fallback_poll(struct memsc_fallback *server);
/* Goes on with the calls that other threads have left to the owner. Cheap if there are none. */
memsc_hidden void memsc_fallback_catch_up(struct memsc_fallback *server);

/*
 * For MEMSC_FALLBACK_TRAP: memsc_fallback_poll() that sleeps, in one trap, until it has work or
 * @deadline, unless a call has ended since memsc_fallback_catch_up(). False if it has no means to.
 */
memsc_hidden bool memsc_fallback_wait(struct memsc_fallback *server, __u64 deadline);

/*
 * Gives what a sleep must watch beside the eventfd, or -1; memsc_fallback_poll() must follow it.
 * False if the fallback has no descriptors, so that the sleep must be short.
 */
memsc_hidden bool memsc_fallback_prepare_sleep(struct memsc_fallback *server, int *fd);

/* Makes a descriptor that is readable when the eventfd is, or memsc_fallback_poll() has work. */
memsc_hidden int memsc_fallback_descriptor(struct memsc_fallback *server);

/* Takes on the bounced steps of a call, and attempts them on the calling thread. */
memsc_hidden void memsc_fallback_adopt(struct memsc_fallback *server, int slot, bool ordered,
				       __u64 deadline);

/* True in a signal handler that has interrupted one of these functions. */
memsc_hidden bool memsc_fallback_entered(const struct memsc_fallback *server);

/* For any thread: whether a helper or the monitor will get on with the calls while the owner stays away. */
memsc_hidden bool memsc_fallback_needs_no_owner(struct memsc_fallback *server);

/* The calls that have run in the fallback and do not count as served. */
memsc_hidden __u64 memsc_fallback_trapped(const struct memsc_fallback *server);

#endif
