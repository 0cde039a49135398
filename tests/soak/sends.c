// SPDX-License-Identifier: MIT
/* The soak test's deferred sends. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "soak.h"

#define STREAMS 8
#define LONGEST_SEND 2000

void sends_connect(struct stream *stream)
{
	CHECK(stream_connect(stream, one_in(2) ? "127.0.0.1" : "::1", 0), "cannot connect: %s",
	      strerror(errno));
	fcntl(stream->fd, F_SETFL, O_NONBLOCK);
}

void sends_burst(struct stream *stream)
{
	stream_device = stream_device ?: open(MEMSC_DEVICE, O_RDWR);
	for (int left = 1 + below(8); left--;) {
		size_t size = 1 + below(LONGEST_SEND);
		long result;

		if (stream_outbox && stream_put(stream, size) == MEMSC_PUT_DONE) {
			totals->deferred++;
			continue;
		}
		result = stream_send(stream, size);
		CHECK(result > 0 || result == -EAGAIN, "a send gave %ld", result);
	}
}

/* For the stream of a victim that has been reaped. */
void sends_check(struct stream *stream)
{
	close(stream->fd);
	stream->fd = -1;
	CHECK(stream_outlasts_sender(stream, LONGEST_SEND), "a killed process's stream is wrong");
	totals->bytes += stream->received;
	stream_close(stream);
}

/* Connections come and go, and with them their channels. */
void load_sends(void)
{
	struct stream streams[STREAMS];

	for (int i = 0; i < STREAMS; i++)
		sends_connect(&streams[i]);
	while (!totals->stop) {
		struct stream *stream = &ANY_OF(streams);

		sends_burst(stream);
		if (one_in(50)) {
			close(stream->fd);
			stream->fd = -1;
			CHECK(stream_ends(stream), "a closed stream is wrong");
			totals->bytes += stream->received;
			stream_close(stream);
			sends_connect(stream);
		} else if (one_in(4)) {
			CHECK(stream_arrives(stream), "a stream is wrong");
			/* Sometimes long enough for the outbox to stop. */
			usleep(below(30000));
		}
	}
	for (int i = 0; i < STREAMS; i++)
		stream_close(&streams[i]);
}
