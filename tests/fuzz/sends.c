// SPDX-License-Identifier: MIT
/*
 * A thread that defers sends. It has descriptors of its own, so that no other thread's calls touch
 * its streams, and reads them back itself. One more stream is read by the supervisor, once the round
 * has ended in whatever way.
 */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fuzz.h"

#define STREAMS 3
#define MOST_STEPS 500

static struct stream streams[STREAMS];
static const char *trigger;
static unsigned int position;

static size_t any_size(void)
{
	return 1 + below(one_in(8) ? MEMSC_CHANNEL_BYTES : 300);
}

/* No outbox or segment is mapped while the address space is limited. */
static void map_outbox(const struct stream *stream)
{
	struct rlimit usual;

	getrlimit(RLIMIT_AS, &usual);
	setrlimit(RLIMIT_AS, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	stream_ask(stream);
	setrlimit(RLIMIT_AS, &usual);
}

static void ask(int fd)
{
	struct memsc_grant grant = {
		.outbox = (uintptr_t)stream_outbox,
		.fd = fd,
		.flags = one_in(8) ? 0 : MEMSC_GRANT_ALWAYS,
		.holder = STREAM_HOLDER,
		.size = any_size(),
	};
	long result = one_in(2) ? device_ioctl(MEMSC_IOC_GRANT, &grant) :
				  memsc_trigger_grant(trigger, &position, &grant);

	/* The round's address space is limited, so a buffer that is not mapped yet is refused. */
	if (result == -ENOMEM && !stream_buffer(&(struct stream){ .fd = fd }))
		return;
	REQUIRE((result >= 0 && result < MEMSC_BOUNCE_LIMIT) || result == -EBUSY,
		"a request for a channel gave %ld", result);
}

/* Returns what a trap would, or -errno. */
static long send_some(struct stream *stream)
{
	size_t size = any_size();

	if (one_in(10))
		return stream_write(stream, size);
	if (one_in(8) ? stream_commit(stream, size) : stream_put(stream, size) == MEMSC_PUT_DONE) {
		COUNT(deferred);
		return size;
	}
	ask(stream->fd);
	return stream_write(stream, size);
}

static void send_burst(struct stream *stream)
{
	for (int left = 1 + below(8); left--;) {
		long result = send_some(stream);

		REQUIRE(result > 0 || result == -EAGAIN, "a send gave %ld", result);
	}
}

static void read_back(struct stream *stream, bool (*all_is_well)(struct stream *stream))
{
	if (tally->wild)
		recv(stream->peer, NULL, 1 << 20, MSG_TRUNC | MSG_DONTWAIT);
	else
		REQUIRE(all_is_well(stream), "a stream is wrong at byte %lu of %lu",
			stream->received, stream->sent);
}

static void reconnect(struct stream *stream)
{
	bool connected;

	stream_close(stream);
	connected = stream_connect(stream, one_in(2) ? "127.0.0.1" : "::1", ONE_OF(0, 0, 16384));
	REQUIRE(connected, "cannot connect: %s", strerror(errno));
	fcntl(stream->fd, F_SETFL, O_NONBLOCK);
	stream->sent = stream->received = random_bits() >> 1;
}

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

/* None of this may change the stream. */
static void disturb(struct stream *stream)
{
	int other;

	switch (below(12)) {
	case 0:
		set_option(stream->fd, SOL_SOCKET, SO_SNDBUF, below(100000));
		break;
	case 1:
		set_option(stream->fd, SOL_TCP, TCP_NOTSENT_LOWAT, below(10000));
		break;
	case 2:
		/* Until it has keys, kTLS passes the bytes through. */
		setsockopt(stream->fd, SOL_TCP, TCP_ULP, "tls", sizeof("tls"));
		break;
	case 3:
		REQUIRE((one_in(2) ? accept(stream->fd, NULL, NULL) : listen(stream->fd, 1)) < 0,
			"a connected socket acts as a listener");
		break;
	case 4 ... 5:
		other = fcntl(stream->fd, F_DUPFD, one_in(2) ? 0 : below(96));
		ask(one_in(2) ? other : stream->fd);
		close(stream->fd);
		stream->fd = other;
		break;
	case 6:
		/* Shares the record lock that tells the module of closes. */
		fcntl(stream->fd, F_SETLK,
		      &(struct flock){ .l_type = ONE_OF(F_RDLCK, F_WRLCK, F_UNLCK, F_UNLCK),
				       .l_start = below(2),
				       .l_len = below(2) });
		break;
	case 7:
		stream_unmap_outbox();
		break;
	case 8:
		/* Long enough for the outbox to stop. */
		usleep(below(20000));
		break;
	case 9:
		(void)*(volatile const char
				*)&trigger[below(MEMSC_TRIGGER_PAGES) * MEMSC_TRIGGER_PAGE_SIZE];
		break;
	default:
		context_change();
	}
}

/* On one of the sockets that the other threads' calls are aimed at. Nobody checks these bytes. */
static void meddle(void)
{
	struct stream stream = { .fd = world_pick(one_in(4) ? ANY_FD : TCP_FD) };

	for (int i = 0; i < STREAMS; i++)
		if (stream.fd == streams[i].fd || stream.fd == streams[i].peer)
			return;
	ask(stream.fd);
	stream_put(&stream, 1 + below(300));
}

static void step(struct stream *stream, struct stream *lasting)
{
	switch (below(20)) {
	case 0:
		if (one_in(2))
			shutdown(stream->fd, SHUT_WR);
		else if (!close(stream->fd))
			stream->fd = -1;
		read_back(stream, stream_ends);
		reconnect(stream);
		break;
	case 1:
		if (one_in(2))
			reconnect(stream);
		break;
	case 2 ... 3:
		disturb(stream);
		break;
	case 4:
		meddle();
		break;
	case 5 ... 7:
		read_back(stream, stream_arrives);
		break;
	case 8 ... 11:
		send_burst(lasting ?: stream);
		break;
	default:
		send_burst(stream);
	}
}

/* @lasting is the supervisor's stream, or NULL. */
void sends_run(struct stream *lasting)
{
	stream_device = DEVICE_FD;
	stream_outbox = NULL;
	position = 0;
	trigger = mmap(NULL, MEMSC_TRIGGER_PAGES * MEMSC_TRIGGER_PAGE_SIZE, PROT_READ, MAP_SHARED,
		       DEVICE_FD, 0);
	if (trigger == MAP_FAILED || unshare(CLONE_FILES)) {
		REQUIRE(false, "cannot prepare for sends: %s", strerror(errno));
		return;
	}
	world_close_surplus();
	for (int i = 0; i < STREAMS; i++) {
		streams[i].fd = streams[i].peer = -1;
		reconnect(&streams[i]);
	}
	for (int left = below(lasting ? MOST_STEPS : MOST_STEPS / 8); left--;) {
		struct stream *stream = &ANY_OF(streams);

		if (!stream_outbox || !stream_buffer(stream))
			map_outbox(stream);
		if (lasting && stream_outbox && !stream_buffer(lasting))
			map_outbox(lasting);
		if (stream_outbox)
			step(stream, lasting);
	}
	for (int i = 0; i < STREAMS; i++) {
		read_back(&streams[i], stream_arrives);
		stream_close(&streams[i]);
	}
}

/* The kernel never reads a capacity or a buffer's address. They guide the fuzzer's own copying. */
void sends_scribble(void)
{
	volatile struct memsc_outbox *outbox = stream_outbox;
	unsigned int index = (one_in(4) ? STREAM_FD : ANY_OF(streams).fd) & (MEMSC_CHANNELS - 1);
	volatile struct memsc_channel *channel = &outbox->channels[index];
	volatile char *segment;

	if (!outbox)
		return;
	segment = memsc_segment_of((struct memsc_outbox *)outbox, index);
	COUNT(scribbles);
	switch (below(10)) {
	case 0:
		channel->state ^= 1ULL << below(64);
		break;
	case 1:
		channel->state += below(2 * MEMSC_CHANNEL_BYTES) << MEMSC_CHANNEL_HEAD_SHIFT;
		break;
	case 2:
		channel->state = random_bits() & ~MEMSC_CHANNEL_WRITING;
		break;
	case 3:
		channel->limit += below(2 * MEMSC_CHANNEL_BYTES);
		channel->tail = random_bits();
		break;
	case 4:
		channel->fd = world_pick(ANY_FD);
		channel->calls = random_bits();
		break;
	case 5:
		outbox->running = outbox->behind = one_in(2);
		break;
	case 6:
		if (segment)
			segment[one_in(2) ? index % MEMSC_SEGMENT_CHANNELS * MEMSC_CHANNEL_BYTES +
						    below(MEMSC_CHANNEL_BYTES) :
					    below(MEMSC_SEGMENT_BYTES)]++;
		break;
	case 7:
		outbox->channels[below(MEMSC_CHANNELS)].state = random_bits();
		break;
	case 8:
		madvise((void *)outbox, sizeof(*outbox), MADV_DONTNEED);
		madvise((void *)segment, segment ? MEMSC_SEGMENT_BYTES : 0, MADV_DONTNEED);
		break;
	default:
		outbox->ready[one_in(2) ? index / 64 : below(COUNT_OF(outbox->ready))] =
			random_bits();
	}
}
