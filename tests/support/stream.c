// SPDX-License-Identifier: MIT
#include "stream.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define load(field) __atomic_load_n(&(field), __ATOMIC_SEQ_CST)
#define FLAGS (MEMSC_CHANNEL_OPEN | MEMSC_CHANNEL_WRITING)

int stream_device;
struct memsc_outbox *stream_outbox;

static char byte_at(uint64_t place)
{
	return (place + 1) * 0x9e3779b97f4a7c15 >> 56;
}

void stream_unmap_outbox(void)
{
	struct memsc_outbox *outbox = __atomic_exchange_n(&stream_outbox, NULL, __ATOMIC_RELAXED);
	char *last = NULL;

	for (int fd = 0; fd < FD_SETSIZE; fd++) {
		char *segment = memsc_segment_of(outbox, fd);

		if (segment && segment != last)
			munmap(last = segment, MEMSC_SEGMENT_BYTES);
	}
	munmap(outbox, sizeof(*outbox));
}

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof(value));
}

/* With loopback's segments of 64 KiB, a small window would open only by timeouts. */
static int set_window(int listener, int window)
{
	return set_option(listener, SOL_SOCKET, SO_RCVBUF, window) ?:
		       set_option(listener, SOL_TCP, TCP_MAXSEG, window / 4);
}

bool stream_connect(struct stream *stream, const char *address, int window)
{
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} name = { .v6.sin6_family = strchr(address, ':') ? AF_INET6 : AF_INET };
	const int family = name.any.sa_family, listener = socket(family, SOCK_STREAM, 0);
	socklen_t length = sizeof(name);

	inet_pton(family, address,
		  family == AF_INET ? (void *)&name.v4.sin_addr : &name.v6.sin6_addr);
	*stream = (struct stream){ .fd = socket(family, SOCK_STREAM, 0), .peer = -1 };
	if ((!window || !set_window(listener, window)) && !bind(listener, &name.any, length) &&
	    !listen(listener, 1) && !getsockname(listener, &name.any, &length) &&
	    !set_option(stream->fd, SOL_TCP, TCP_NODELAY, 1) &&
	    !connect(stream->fd, &name.any, length))
		stream->peer = accept(listener, NULL, NULL);
	close(listener);
	return stream->peer >= 0;
}

void stream_close(struct stream *stream)
{
	setsockopt(stream->peer, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
		   sizeof(struct linger));
	close(stream->peer);
	close(stream->fd);
	stream->fd = stream->peer = -1;
}

const char *stream_next(const struct stream *stream, size_t size)
{
	static __thread char bytes[MEMSC_CHANNEL_BYTES];

	for (size_t i = 0; i < size; i++)
		bytes[i] = byte_at(stream->sent + i);
	return bytes;
}

long stream_ask(const struct stream *stream)
{
	struct memsc_grant grant = {
		.outbox = (uintptr_t)stream_outbox,
		.fd = stream->fd,
		.flags = MEMSC_GRANT_ALWAYS,
		.holder = STREAM_HOLDER,
		.size = MEMSC_CHANNEL_BYTES,
	};
	long result = ioctl(stream_device, MEMSC_IOC_GRANT, &grant);

	stream_outbox = (struct memsc_outbox *)grant.outbox;
	return result < 0 ? -errno : result;
}

enum memsc_put stream_put(struct stream *stream, size_t size)
{
	const struct memsc_piece piece = { stream_next(stream, size), size };
	const struct memsc_send send = { stream->fd, MEMSC_SEND_SENDTO, size, 1, &piece };
	enum memsc_put result = memsc_outbox_put(stream_outbox, STREAM_HOLDER, &send);

	if (result == MEMSC_PUT_DONE)
		stream->sent += size;
	return result;
}

bool stream_commit(struct stream *stream, size_t size)
{
	struct memsc_channel *channel = stream_channel(stream);
	char *buffer = stream_buffer(stream);
	__u64 state = load(channel->state), writing = state | MEMSC_CHANNEL_WRITING;
	__u32 head = state >> MEMSC_CHANNEL_HEAD_SHIFT;
	__u64 next = (__u64)(head + size) << MEMSC_CHANNEL_HEAD_SHIFT |
		     (__u32)(state + (1U << MEMSC_CHANNEL_SENDS_SHIFT));

	if ((state & FLAGS) != MEMSC_CHANNEL_OPEN || !buffer ||
	    !__sync_bool_compare_and_swap(&channel->state, state, writing))
		return false;
	if (memsc_channel_is_held(channel, STREAM_HOLDER, stream->fd) &&
	    size <= load(channel->limit) - head) {
		for (size_t i = 0; i < size; i++)
			buffer[(head + i) & (channel->capacity - 1)] = byte_at(stream->sent + i);
		if (__sync_bool_compare_and_swap(&channel->state, writing, next)) {
			stream->sent += size;
			return true;
		}
	}
	__sync_fetch_and_and(&channel->state, ~MEMSC_CHANNEL_WRITING);
	return false;
}

void stream_announce(const struct stream *stream)
{
	unsigned int index = stream->fd % MEMSC_CHANNELS;

	__sync_fetch_and_or(&stream_outbox->ready[index / 64], 1ULL << index % 64);
}

long stream_write(struct stream *stream, size_t size)
{
	long result = send(stream->fd, stream_next(stream, size), size, MSG_NOSIGNAL);

	if (result < 0)
		return -errno;
	stream->sent += result;
	return result;
}

long stream_send(struct stream *stream, size_t size)
{
	enum memsc_put result = stream_outbox ? stream_put(stream, size) : MEMSC_PUT_CLOSED;

	if (result == MEMSC_PUT_DONE)
		return size;
	if (result == MEMSC_PUT_CLOSED || result == MEMSC_PUT_NOT_HELD)
		stream_ask(stream);
	return stream_write(stream, size);
}

bool stream_is_open(const struct stream *stream)
{
	return load(stream_channel(stream)->state) & MEMSC_CHANNEL_OPEN;
}

uint32_t stream_queued(const struct stream *stream)
{
	struct memsc_channel *channel = stream_channel(stream);

	return (uint32_t)(load(channel->state) >> MEMSC_CHANNEL_HEAD_SHIFT) - load(channel->tail);
}

void stream_grant(const struct stream *stream)
{
	long result;

	while ((result = stream_ask(stream)) || !stream_is_open(stream)) {
		if (result && result != MEMSC_BOUNCE_CROWDED)
			errx(1, "a request for a channel gave %ld", result);
		usleep(1000);
	}
}

void stream_queue(struct stream *stream, size_t size)
{
	while (!stream_outbox || !stream_commit(stream, size))
		stream_grant(stream);
}

long stream_read(struct stream *stream, int flags)
{
	char bytes[16384];
	long size = recv(stream->peer, bytes, sizeof(bytes), flags);

	for (long i = 0; i < size; i++, stream->received++)
		if (bytes[i] != byte_at(stream->received))
			return -EBADMSG;
	return size < 0 ? -errno : size;
}

static bool complain(const struct stream *stream, long result)
{
	warnx("after %lu of %lu bytes, the peer's recv() gave %ld", stream->received, stream->sent,
	      result);
	return false;
}

bool stream_arrives(struct stream *stream)
{
	while (stream->received < stream->sent) {
		long result = stream_read(stream, 0);

		if (result <= 0 && result != -EINTR)
			return complain(stream, result);
	}
	return stream->received == stream->sent || complain(stream, 1);
}

bool stream_outlasts_sender(struct stream *stream, size_t uncounted)
{
	long result;

	do
		result = stream_read(stream, 0);
	while (result > 0 || result == -EINTR);
	return (!result && stream->received - stream->sent <= uncounted) ||
	       complain(stream, result);
}

bool stream_ends(struct stream *stream)
{
	return stream_outlasts_sender(stream, 0);
}
