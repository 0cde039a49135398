/* SPDX-License-Identifier: MIT */
/* One call on one channel: its buffers, posting it, and waiting for its end. */
#ifndef MEMSC_DOMAIN_TRANSPORT_H
#define MEMSC_DOMAIN_TRANSPORT_H

#include <poll.h>

#include "process.h"

/* The places that struct remote_call's @local must have beyond its count. */
#define CALL_OWN_FDS 2

struct remote_call {
	int service;
	struct remote_session *session;
	struct remote_link *link;
	size_t used; /* of the arena */
	/* Local descriptors, any event on which cancels the call. */
	struct pollfd *local;
	unsigned int local_count;
};

static inline size_t call_room(const struct remote_call *call)
{
	return DOMAIN_ARENA_SIZE - call->used;
}

/* What a buffer takes of the arena. */
static inline size_t call_rounded(size_t size)
{
	return (size + 63) & ~63UL;
}

/* Takes @size bytes of the arena, which must not exceed call_room(). */
static inline void *call_reserve(struct remote_call *call, size_t size)
{
	void *buffer = call->link->channel->arena + call->used;

	call->used += call_rounded(size);
	return buffer;
}

/* The address that the server has for a buffer in the arena. */
static inline long call_address(const struct remote_call *call, const void *buffer)
{
	return (const char *)buffer - (const char *)call->session->board + DOMAIN_ADDRESS;
}

/* Copies @size bytes into the arena, and returns their address for the server. */
static inline long call_put(struct remote_call *call, const void *bytes, size_t size)
{
	void *buffer = call_reserve(call, size);

	copy_bytes(buffer, bytes, size);
	return call_address(call, buffer);
}

/*
 * Has the server make a call. Returns a number from 0 up or a valid -errno, and checks nothing else.
 * -EINTR comes only for a postponed signal or for @local. The arena's contents stay until the next
 * call_reserve(), which starts from its beginning.
 */
long call_run_array(struct remote_call *call, long nr, const long args[6]);

#define call_run(call, nr, ...) call_run_array(call, nr, (const long[6]){ __VA_ARGS__ })

static inline bool call_result_is_sound(long result, bool canceled)
{
	return result >= -EHWPOISON && (result != -EINTR || canceled);
}

/* For a call that only succeeds or fails. */
static inline long call_status(const struct remote_call *call, long result)
{
	return result > 0 ? service_failure(call->service) : result;
}

/* Ends a call that a thread left in flight when another executed a program. */
void call_abandon(struct remote_call *call);

/* Gives the mirror up, and ends the calls of the session's other threads. */
void session_fail(struct remote_session *session);

#endif
