/* SPDX-License-Identifier: MIT */
/*
 * A TCP connection over loopback, with deferred sends at one end. Each byte follows from its place
 * in the stream, so the peer can tell if one is lost, doubled or reordered.
 */
#ifndef STREAM_H
#define STREAM_H

#include <stdbool.h>
#include <stdint.h>

#include "../../libmemsc/ring/device.h"
#include "../../libmemsc/ring/outbox.h"

#define STREAM_HOLDER 7

struct stream {
	int fd, peer;
	uint64_t sent, received;
};

/* The caller opens the device. The first request that gets far enough maps the outbox. */
extern int stream_device;
extern struct memsc_outbox *stream_outbox;

static inline struct memsc_channel *stream_channel(const struct stream *stream)
{
	return memsc_channel_of(stream_outbox, stream->fd);
}

static inline char *stream_buffer(const struct stream *stream)
{
	return (char *)stream_channel(stream)->buffer;
}

/* Unmaps the outbox, and the segments of descriptors below FD_SETSIZE. */
void stream_unmap_outbox(void);

/* @window is the peer's receive buffer, or 0. Returns false with errno set. */
bool stream_connect(struct stream *stream, const char *address, int window);
/* Resets the connection, so that no socket stays behind in the kernel. */
void stream_close(struct stream *stream);
/* The next @size bytes, at most MEMSC_CHANNEL_BYTES, in a buffer of the thread's. */
const char *stream_next(const struct stream *stream, size_t size);

/* One try of each. The first returns what MEMSC_IOC_GRANT does, or -errno. */
long stream_ask(const struct stream *stream);
enum memsc_put stream_put(struct stream *stream, size_t size);
/* As stream_put(), but leaves the ready bit alone, so that no sender looks at the channel. */
bool stream_commit(struct stream *stream, size_t size);
void stream_announce(const struct stream *stream);
/* Returns what the system call does, or -errno. */
long stream_write(struct stream *stream, size_t size);
/* Defers the bytes, or asks for the channel again and traps. Returns as stream_write() does. */
long stream_send(struct stream *stream, size_t size);

/* These exit on an error, and outlast a sender that is starved for a while. */
void stream_grant(const struct stream *stream);
/* The bytes stay in the channel until something drains it, or the outbox stops for being idle. */
void stream_queue(struct stream *stream, size_t size);

bool stream_is_open(const struct stream *stream);
/* The bytes in the channel. */
uint32_t stream_queued(const struct stream *stream);

/* One recv() at the peer. Returns what that does or -errno, and -EBADMSG for a wrong byte. */
long stream_read(struct stream *stream, int flags);
/* Whether all that was sent arrives, and no more. */
bool stream_arrives(struct stream *stream);
/* The same, and then the end of the stream. */
bool stream_ends(struct stream *stream);
/* The same, for a process that may have died before it counted a send of up to @uncounted bytes. */
bool stream_outlasts_sender(struct stream *stream, size_t uncounted);

#endif
