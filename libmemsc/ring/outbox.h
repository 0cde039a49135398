/* SPDX-License-Identifier: MIT */
/* The producer's side of an outbox. It is freestanding, signal-safe, and makes no system call. */
#ifndef MEMSC_OUTBOX_H
#define MEMSC_OUTBOX_H

#include <stddef.h>

#include "arch.h"
#include "memsc_sends_abi.h"

/* As struct iovec, which the kernel's headers and the C library's both define. */
struct memsc_piece {
	const char *data;
	size_t size;
};

struct memsc_send {
	int fd;
	unsigned int call; /* MEMSC_SEND_* */
	unsigned int size; /* of all pieces: from 1 to MEMSC_CHANNEL_BYTES */
	unsigned int count;
	const struct memsc_piece *pieces;
};

/* Unless it is the first, nothing has been sent. */
enum memsc_put {
	MEMSC_PUT_DONE,
	MEMSC_PUT_NOT_HELD, /* the channel is not the holder's, for that descriptor */
	MEMSC_PUT_CLOSED, /* for now: a send that traps opens it, if the socket has room */
	MEMSC_PUT_FULL, /* a larger capacity would have let the send in */
	MEMSC_PUT_DIRECT, /* out of credit, or the senders are behind */
};

static inline struct memsc_channel *memsc_channel_of(struct memsc_outbox *outbox, int fd)
{
	return &outbox->channels[(unsigned int)fd % MEMSC_CHANNELS];
}

/* The mapping that has the buffer of a descriptor's channel, or NULL if that was never asked for. */
static inline char *memsc_segment_of(struct memsc_outbox *outbox, int fd)
{
	unsigned long buffer = memsc_channel_of(outbox, fd)->buffer;
	unsigned long place = (unsigned int)fd % MEMSC_SEGMENT_CHANNELS;

	return buffer ? (char *)(buffer - place * MEMSC_CHANNEL_BYTES) : NULL;
}

static inline bool memsc_channel_is_held(const struct memsc_channel *channel, unsigned int holder,
					 int fd)
{
	return __atomic_load_n(&channel->holder, __ATOMIC_RELAXED) == holder &&
	       __atomic_load_n(&channel->fd, __ATOMIC_RELAXED) == fd;
}

/* To try a channel that is another thread's would make that one's sends fail meanwhile. */
memsc_hidden enum memsc_put memsc_outbox_put(struct memsc_outbox *outbox, unsigned int holder,
					     const struct memsc_send *send);

#endif
