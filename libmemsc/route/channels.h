/* SPDX-License-Identifier: MIT */
/*
 * Gets a thread the channel of a socket from the module, and gives it up. A channel is a socket's
 * queue of deferred sends in the outbox, and one thread at a time is its holder.
 */
#ifndef MEMSC_CHANNELS_H
#define MEMSC_CHANNELS_H

#include "outbox.h"
#include "perthread.h"

struct memsc_channels {
	struct memsc_outbox *outbox; /* null until the first request */
	/* Holders are numbered as they appear. Those up to @last_revoked are void. */
	unsigned int last_holder, last_revoked;
	unsigned int fds; /* no descriptor from this one on has had a channel */
	unsigned int refusal; /* why TCP sends trap, or 0 if the process is not known to make any */
};

extern memsc_hidden struct memsc_channels memsc_channels;

static inline struct memsc_outbox *memsc_channels_outbox(void)
{
	return __atomic_load_n(&memsc_channels.outbox, __ATOMIC_ACQUIRE);
}

static inline bool memsc_channel_usable(const struct memsc_thread *thread, struct memsc_outbox *box,
					int fd)
{
	return thread->holder > __atomic_load_n(&memsc_channels.last_revoked, __ATOMIC_RELAXED) &&
	       __atomic_load_n(&box->running, __ATOMIC_RELAXED) &&
	       memsc_channel_is_held(memsc_channel_of(box, fd), thread->holder, fd);
}

/* Asks for the descriptor's channel, with room for @size bytes. Returns 0, or why not. */
memsc_hidden unsigned int memsc_channel_request(struct memsc_thread *thread, int fd,
						unsigned int size);

/* For a send whose channel is not usable. Asks for it once that is worthwhile, and returns the same. */
memsc_hidden unsigned int memsc_channel_acquire(struct memsc_thread *thread,
						struct memsc_outbox *box, int fd);

/* For a send that its channel is too small for. True if it has gone into a larger one. */
memsc_hidden bool memsc_channel_grow(struct memsc_thread *thread, struct memsc_outbox *box,
				     const struct memsc_send *send);

/* Before @fd is closed, or a range of descriptors. */
memsc_hidden void memsc_channel_release(int fd);
memsc_hidden void memsc_channels_release(unsigned int first, unsigned int last);

/* Has each thread ask again before it defers another send. */
memsc_hidden void memsc_channels_revoke(void);

/* Stops deferring, which brings the fast-path test back, if the module has stopped the outbox. */
memsc_hidden void memsc_channels_review(void);

#endif
