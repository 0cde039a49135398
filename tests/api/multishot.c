// SPDX-License-Identifier: MIT
/* Multishot accepts and receives, and the pool of buffers. */
#include <linux/net_tstamp.h>

#include "conformance.h"

#define SIZE 16
#define RING memsc_thread_ring()

static char pool[64][SIZE];

static void give_buffers(unsigned int count)
{
	MUST(memsc_ring_set_buffers(RING, pool, SIZE, count));
}

/* Collects a result, and checks it against @text. Returns its buffer. */
static void *receive(memsc_idx idx, const char *text)
{
	long size = memsc_retval(idx);
	char *buffer = memsc_ring_buffer(RING, idx);

	if (size != (long)strlen(text) || !buffer || memcmp(buffer, text, size))
		errx(1, "received %ld in place of '%s'", size, text);
	return buffer;
}

static int connect_to(const struct sockaddr_in *address)
{
	int fd = MUST(socket(AF_INET, SOCK_STREAM, 0));

	MUST(connect(fd, (const struct sockaddr *)address, sizeof(*address)));
	return fd;
}

TEST_F(api, a_receive_gives_each_message_and_ends_with_the_stream)
{
	struct channel peers = make_sockets();
	memsc_idx idx;

	give_buffers(1);
	idx = memsc_recv_multishot(RING, peers.in);
	EXPECT_EQ(NULL, memsc_ring_buffer(RING, idx));
	for (int i = 0; i < 200; i++) {
		if (i < 3)
			EXPECT_BLOCKED(idx);
		put(peers.out, i % 2 ? "odd" : "even");
		ASSERT_EQ(0, memsc_ring_release_buffer(RING, receive(idx, i % 2 ? "odd" : "even")));
	}
	put(peers.out, "0123456789abcdefrest");
	close(peers.out);
	memsc_ring_release_buffer(RING, receive(idx, "0123456789abcdef"));
	memsc_ring_release_buffer(RING, receive(idx, "rest"));
	EXPECT_EQ(0, memsc_retval(idx));
	EXPECT_EQ(-ESTALE, memsc_retval(idx));
	if (on_module(variant))
		EXPECT_LE(203UL, counters().served);
}

TEST_F(api, a_receive_waits_whatever_the_sockets_mode_or_time_limit)
{
	struct timeval limit = { .tv_usec = 1000 };
	struct channel peers[] = { make_sockets(), make_sockets() };

	give_buffers(2);
	MUST(fcntl(peers[0].in, F_SETFL, O_NONBLOCK));
	MUST(setsockopt(peers[1].in, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
	for (int i = 0; i < 2; i++) {
		memsc_idx idx = memsc_recv_multishot(RING, peers[i].in);

		EXPECT_EQ(-ETIMEDOUT, memsc_wait_for(idx, 30 * MS));
		put(peers[i].out, "late");
		receive(idx, "late");
	}
}

TEST_F(api, idle_connections_hold_no_buffer)
{
	struct channel peers[30];
	memsc_idx calls[30];

	give_buffers(1);
	for (int i = 0; i < 30; i++) {
		peers[i] = make_sockets();
		calls[i] = memsc_recv_multishot(RING, peers[i].in);
	}
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_any_for(10 * MS));
	for (int i = 30; i--;) {
		put(peers[i].out, "one");
		ASSERT_EQ(0, memsc_ring_release_buffer(RING, receive(calls[i], "one")));
	}
}

TEST_F(api, data_waits_in_the_socket_until_a_buffer_is_released)
{
	struct channel first = make_sockets(), second = make_sockets();
	memsc_idx one, two;
	void *held;
	int fd;

	give_buffers(1);
	one = memsc_recv_multishot(RING, first.in);
	two = memsc_recv_multishot(RING, second.in);
	put(first.out, "first");
	held = receive(one, "first");
	put(second.out, "second");
	EXPECT_BLOCKED(two);
	EXPECT_EQ(6, bytes_in(second.in));
	/* The records move, and the list of starved calls with them. */
	ASSERT_EQ(0, memsc_reserve(5000));
	fd = MUST(memsc_fd());
	EXPECT_EQ(0, memsc_ring_release_buffer(RING, held));
	while (!memsc_ready(two))
		is_readable(fd, -1);
	EXPECT_EQ(held, receive(two, "second"));
}

TEST_F(api, many_streams_arrive_whole_through_few_buffers)
{
	enum {
		STREAMS = 100,
		BYTES = 200
	};
	struct memsc_completion done[7];
	int seen[STREAMS] = { 0 }, open = STREAMS;
	unsigned char data[BYTES];

	give_buffers(3);
	ASSERT_EQ(0, memsc_reserve(2 * STREAMS));
	for (int i = 0; i < STREAMS; i++) {
		struct channel peers = make_sockets();

		ASSERT_LT(0, memsc_set_user(memsc_recv_multishot(RING, peers.in), i));
		for (int at = 0; at < BYTES; at++)
			data[at] = i + at;
		MUST(write(peers.out, data, BYTES));
		close(peers.out);
	}
	EXPECT_EQ(-EAGAIN, memsc_add(SYS_getppid));
	while (open) {
		int count = memsc_reap(done, 7, MEMSC_FOREVER);

		ASSERT_LT(0, count);
		for (struct memsc_completion *each = done; each < done + count; each++) {
			unsigned char *buffer = memsc_ring_buffer(RING, each->idx);

			for (long at = 0; at < each->result; at++)
				ASSERT_EQ((each->user + seen[each->user]++) % 256, buffer[at]);
			if (each->result > 0) {
				ASSERT_EQ(0, memsc_ring_release_buffer(RING, buffer));
				continue;
			}
			ASSERT_EQ(0, each->result);
			ASSERT_EQ(BYTES, seen[each->user]);
			open--;
		}
	}
	/* All places are free again. */
	for (int i = 0; i < 2 * STREAMS; i++)
		ASSERT_LT(0, memsc_add(SYS_getppid));
}

TEST_F(api, a_cancel_loses_no_data_and_gives_a_last_result)
{
	struct channel peers = make_sockets();
	memsc_idx idx;

	give_buffers(2);
	for (int i = 0; i < 300; i++) {
		long result;
		int received = 0;

		idx = memsc_recv_multishot(RING, peers.in);
		if (i % 3)
			memsc_submit();
		put(peers.out, "x");
		if (i % 3 == 2)
			memsc_wait_for(idx, MEMSC_FOREVER);
		ASSERT_EQ(0, i % 2 ? memsc_cancel(idx) : memsc_ring_cancel_async(RING, idx));
		for (; (result = memsc_retval(idx)) > 0; received++)
			ASSERT_EQ(0, memsc_ring_release_buffer(RING, memsc_ring_buffer(RING, idx)));
		ASSERT_EQ(-ECANCELED, result);
		ASSERT_EQ(1, received + (recv(peers.in, self->buffer, 8, MSG_DONTWAIT) == 1));
	}
}

TEST_F(api, data_that_is_reaped_after_a_cancel_has_its_buffer)
{
	struct channel peers = make_sockets();
	struct memsc_completion done[4];
	memsc_idx idx;

	give_buffers(1);
	idx = memsc_recv_multishot(RING, peers.in);
	put(peers.out, "data");
	ASSERT_EQ(0, memsc_wait_for(idx, MEMSC_FOREVER));
	ASSERT_EQ(0, memsc_ring_cancel_async(RING, idx));
	ASSERT_LT(0, memsc_reap(done, 4, MEMSC_FOREVER));
	EXPECT_EQ(4, done[0].result);
	EXPECT_EQ((void *)pool, memsc_ring_buffer(RING, idx));
	EXPECT_EQ(-ECANCELED, memsc_retval(idx));
}

TEST_F(api, a_starved_receive_can_be_canceled)
{
	struct channel peers = make_sockets();
	memsc_idx idx;

	give_buffers(1);
	idx = memsc_recv_multishot(RING, peers.in);
	put(peers.out, "0123456789abcdefmore");
	receive(idx, "0123456789abcdef");
	EXPECT_BLOCKED(idx);
	EXPECT_EQ(0, memsc_cancel(idx));
	EXPECT_EQ(-ECANCELED, memsc_retval(idx));
	EXPECT_EQ(4, bytes_in(peers.in));
}

TEST_F(api, a_descriptor_can_be_reused_while_its_old_file_lives_on)
{
	int fd = MUST(memsc_fd());
	struct memsc_completion done;

	give_buffers(1);
	for (int i = 0; i < 4; i++) {
		struct channel peers = make_sockets();
		memsc_idx idx = memsc_recv_multishot(RING, peers.in);

		EXPECT_BLOCKED(idx);
		put(peers.out, "new");
		memsc_wait_for(idx, MEMSC_FOREVER);
		if (i % 2)
			memsc_cancel(idx);
		memsc_ring_release_buffer(RING, receive(idx, "new"));
		close(peers.out);
		EXPECT_EQ(i % 2 ? -ECANCELED : 0, memsc_retval(idx));
		MUST(fcntl(peers.in, F_DUPFD, 100));
		close(peers.in);
	}
	/* The old files are readable, and must not keep the ring's descriptor so. */
	do {
		ASSERT_EQ(0, memsc_reap(&done, 1, 0));
	} while (is_readable(fd, 0));
}

TEST_F(api, errors_end_a_multishot_call)
{
	struct sockaddr_in address;
	int listener = make_listener(&address, 1), client = connect_to(&address);
	int file = make_file("file", "text");

	EXPECT_EQ(-ENOBUFS, memsc_recv_multishot(RING, client));
	give_buffers(1);
	EXPECT_EQ(-EBADF, memsc_retval(memsc_accept_multishot(RING, 999, 0)));
	EXPECT_EQ(-EINVAL, memsc_retval(memsc_accept_multishot(RING, client, 0)));
	EXPECT_EQ(-EINVAL, memsc_retval(memsc_accept_multishot(RING, listener, 1)));
	EXPECT_EQ(-ENOTCONN, memsc_retval(memsc_recv_multishot(RING, listener)));
	EXPECT_EQ(-ENOTSOCK, memsc_retval(memsc_recv_multishot(RING, file)));
	EXPECT_EQ(-ENOTSOCK, memsc_retval(memsc_recv_multishot(RING, self->pipe.in)));
	close(listener);
	EXPECT_EQ(-ECONNRESET, memsc_retval(memsc_recv_multishot(RING, client)));
	/* The module hands back what is no socket. */
	memsc_unregister();
}

TEST_F(api, a_shutdown_ends_the_call_although_no_attempt_says_so)
{
	const struct sockaddr any = { .sa_family = AF_UNIX };
	int listener = MUST(socket(AF_UNIX, SOCK_STREAM, 0)), datagrams[2];
	memsc_idx accepting, receiving;

	MUST(bind(listener, &any, sizeof(any.sa_family)));
	MUST(listen(listener, 1));
	MUST(socketpair(AF_UNIX, SOCK_DGRAM, 0, datagrams));
	give_buffers(1);
	accepting = memsc_accept_multishot(RING, listener, 0);
	receiving = memsc_recv_multishot(RING, datagrams[0]);
	EXPECT_BLOCKED(receiving);
	put(datagrams[1], "last");
	MUST(shutdown(listener, SHUT_RD));
	MUST(shutdown(datagrams[0], SHUT_RD));
	memsc_ring_release_buffer(RING, receive(receiving, "last"));
	ASSERT_EQ(0, memsc_wait_all_for(5000 * MS));
	EXPECT_EQ(0, memsc_retval(receiving));
	EXPECT_EQ(-EINVAL, memsc_retval(accepting));
}

TEST_F(api, a_timestamp_in_the_error_queue_does_not_keep_a_receive_busy)
{
	const int stamps = SOF_TIMESTAMPING_TX_SCHED | SOF_TIMESTAMPING_OPT_TSONLY;
	struct sockaddr_in address;
	int listener = make_listener(&address, 1), client = connect_to(&address);
	int peer = MUST(accept(listener, NULL, NULL));
	clock_t start;
	memsc_idx idx;

	give_buffers(1);
	MUST(setsockopt(client, SOL_SOCKET, SO_TIMESTAMPING, &stamps, sizeof(stamps)));
	put(client, "x");
	idx = memsc_recv_multishot(RING, client);
	EXPECT_BLOCKED(idx);
	/* A busy receive never goes quiet, and meets the harness's time limit. */
	do {
		start = clock();
		ASSERT_EQ(-ETIMEDOUT, memsc_wait_for(idx, 200 * MS));
	} while (clock() - start > CLOCKS_PER_SEC / 50);
	/* The rest brings no event of its own. */
	put(peer, "0123456789abcdefrest");
	memsc_ring_release_buffer(RING, receive(idx, "0123456789abcdef"));
	receive(idx, "rest");
}

TEST_F(api, a_pool_refuses_bad_sizes_and_addresses)
{
	struct channel peers = make_sockets();
	char *buffer;

	EXPECT_EQ(-EINVAL, memsc_ring_release_buffer(RING, pool));
	EXPECT_EQ(-EINVAL, memsc_ring_set_buffers(RING, NULL, SIZE, 1));
	EXPECT_EQ(-EINVAL, memsc_ring_set_buffers(RING, pool, 0, 1));
	EXPECT_EQ(-EINVAL, memsc_ring_set_buffers(RING, pool, SIZE, 0));
	EXPECT_EQ(-EINVAL, memsc_ring_set_buffers(RING, pool, 1, MEMSC_MAX_BUFFERS + 1));
	give_buffers(2);
	EXPECT_EQ(-EEXIST, memsc_ring_set_buffers(RING, pool, SIZE, 1));
	put(peers.out, "text");
	buffer = receive(memsc_recv_multishot(RING, peers.in), "text");
	EXPECT_EQ(-EINVAL, memsc_ring_release_buffer(RING, NULL));
	EXPECT_EQ(-EINVAL, memsc_ring_release_buffer(RING, buffer + 1));
	EXPECT_EQ(-EINVAL, memsc_ring_release_buffer(RING, pool[buffer == pool[0]]));
	EXPECT_EQ(-EINVAL, memsc_ring_release_buffer(RING, pool[2]));
	EXPECT_EQ(0, memsc_ring_release_buffer(RING, buffer));
	EXPECT_EQ(-EINVAL, memsc_ring_release_buffer(RING, buffer));
}

TEST_F(api, an_accept_gives_a_burst_of_connections_in_few_reaps)
{
	struct memsc_completion done[64];
	struct sockaddr_in address;
	int listener = make_listener(&address, 128), accepted = 0, reaps = 0;
	memsc_idx idx;

	for (int i = 0; i < 100; i++)
		MUST(write(connect_to(&address), &i, 1));
	idx = memsc_accept_multishot(RING, listener, SOCK_CLOEXEC);
	for (; accepted < 100; reaps++) {
		int count = memsc_reap(done, 64, MEMSC_FOREVER);

		for (int i = 0; i < count; i++) {
			ASSERT_EQ(idx, done[i].idx);
			ASSERT_EQ(FD_CLOEXEC, fcntl(done[i].result, F_GETFD));
			ASSERT_EQ(1, read(done[i].result, self->buffer, 1));
			ASSERT_EQ(accepted++, self->buffer[0]);
		}
	}
	EXPECT_EQ(4, reaps);
	MUST(fcntl(listener, F_SETFL, O_NONBLOCK));
	EXPECT_BLOCKED(idx);
	connect_to(&address);
	EXPECT_LE(0, memsc_retval(idx));
	EXPECT_EQ(0, memsc_cancel(idx));
	EXPECT_EQ(-ECANCELED, memsc_retval(idx));
}

TEST_F(api, ending_the_ring_closes_the_connections_that_were_not_collected)
{
	struct sockaddr_in address;
	int listener = make_listener(&address, 8), clients[3], kept;

	for (int i = 0; i < 3; i++)
		clients[i] = connect_to(&address);
	kept = MUST(memsc_retval(memsc_accept_multishot(RING, listener, 0)));
	memsc_unregister();
	EXPECT_FALSE(is_readable(clients[0], 0));
	EXPECT_EQ(0, read(clients[1], self->buffer, 1));
	EXPECT_EQ(0, read(clients[2], self->buffer, 1));
	EXPECT_EQ(0, close(kept));
}

TEST_HARNESS_MAIN
