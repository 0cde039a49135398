// SPDX-License-Identifier: MIT
#include "shot.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

/* Returns the buffer's number, or -1. */
static long take_buffer(__u64 *free_buffers, long count)
{
	for (long word = 0; word * 64 < count; word++) {
		__u64 bits = __atomic_load_n(&free_buffers[word], __ATOMIC_RELAXED);

		while (bits)
			/* Pairs with memsc_free_buffer(). */
			if (__atomic_compare_exchange_n(&free_buffers[word], &bits,
							bits & (bits - 1), true, __ATOMIC_ACQUIRE,
							__ATOMIC_RELAXED))
				return word * 64 + __builtin_ctzll(bits);
	}
	return -1;
}

static enum attempt_outcome receive(struct call_attempt *call, struct memsc_entry *entry,
				    __u64 *free_buffers)
{
	const long *args = call->args;
	long buffer = take_buffer(free_buffers, args[5]), result;

	if (buffer < 0)
		return ATTEMPT_STARVES;
	result = memsc_trap(__NR_recvfrom, args[0], args[1] + buffer * args[2], args[2],
			    MSG_DONTWAIT);
	if (result > 0)
		entry->args[5] = buffer;
	else
		memsc_free_buffer(free_buffers, buffer);
	if (result == -EAGAIN && !(args[3] & MSG_DONTWAIT))
		return ATTEMPT_PARKS;
	return attempt_end(call, result);
}

static enum attempt_outcome accept_many(struct call_attempt *call)
{
	const long *args = call->args, plain[6] = { args[0], 0, 0, args[3] };
	long count = 0, result = 0;
	int *array = (int *)args[4];

	while (count < args[5] && (result = memsc_transfer_once(__NR_accept4, plain)) >= 0)
		array[count++] = (int)result;
	if (count || result != -EAGAIN)
		return attempt_end(call, count ?: result);
	/* Anything but a listener may never poll as ready, and refuses the call at once. */
	if (!memsc_socket_option(args[0], SO_ACCEPTCONN))
		return attempt_end(call, memsc_make_call(__NR_accept4, plain));
	return ATTEMPT_PARKS;
}

static enum attempt_outcome take_some(struct call_attempt *call, struct memsc_entry *entry,
				      __u64 *free_buffers)
{
	return call->nr == __NR_recvfrom ? receive(call, entry, free_buffers) : accept_many(call);
}

enum attempt_outcome memsc_attempt_shot(struct call_attempt *call, struct memsc_entry *entry,
					__u64 *free_buffers)
{
	bool receives = call->nr == __NR_recvfrom;
	enum attempt_outcome outcome;
	int events;

	/* It has been tried, and there is no means to wait for its file. */
	if (call->blocks)
		return attempt_end(call, -ENOMEM);
	call->can_park = true;
	call->authorised = receives;
	/* There is seldom more data so soon after the last shot, and the next poll will tell. */
	if (receives && !call->begun && !call->exact && !(call->args[3] & MSG_DONTWAIT))
		return ATTEMPT_PARKS;
	call->waited = true;
	outcome = take_some(call, entry, free_buffers);
	if (outcome != ATTEMPT_PARKS)
		return outcome;
	events = memsc_file_events(call->args[0], false);
	/* A notice in the error queue polls as an error until the program reads it. */
	call->by_edges = events & POLLERR;
	if (!(events & POLLRDHUP))
		return ATTEMPT_PARKS;
	/* A datagram socket or a Unix listener tells of its shutdown only in place of a wait. */
	outcome = take_some(call, entry, free_buffers);
	return outcome == ATTEMPT_PARKS ? attempt_end(call, receives ? 0 : -EINVAL) : outcome;
}
