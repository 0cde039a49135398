// SPDX-License-Identifier: MIT
/* Unordered calls that wait on a pipe or socket without a worker, and end as a trap would. */
#include <linux/net_tstamp.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "probe.h"

RING_FIXTURE(waiting)

/* The calls before this one have started, so those that have not ended are waiting. */
static void flush(struct raw *ring)
{
	raw_result(ring, raw_post_async(ring, CALL(getpid)));
	AWAIT(LOAD(raw_board(ring)->doorbell));
}

static int listen_on_loopback(struct sockaddr_in *address, int backlog)
{
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(*address);

	*address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) }, {} };
	if (bind(listener, address, size) || listen(listener, backlog) ||
	    getsockname(listener, address, &size))
		err(1, "cannot listen");
	return listener;
}

TEST_F(waiting, ten_thousand_readers_share_a_pipe_and_few_threads)
{
	static unsigned int slots[10000];
	static char bytes[ARRAY_SIZE(slots)], ones[ARRAY_SIZE(slots)];

	RING->layout.slots = raw_request(RING, MEMSC_IOC_GROW, 10100);
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
		slots[i] = raw_post_async(RING, CALL(read, self->pipe[0], PTR(&bytes[i]), 1));
	flush(RING);
	EXPECT_GE(8, count_workers());
	memset(ones, 1, sizeof(ones));
	ASSERT_EQ((long)sizeof(ones), write(self->pipe[1], ones, sizeof(ones)));
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
		ASSERT_EQ(1, raw_result(RING, slots[i]));
	EXPECT_EQ(0, memcmp(bytes, ones, sizeof(ones)));
}

TEST_F(waiting, a_byte_or_a_connection_wakes_only_the_first_two_that_wait)
{
	struct sockaddr_in address;
	int listener = listen_on_loopback(&address, 1);
	unsigned int reads[50], accepts[50];
	long wake_ups;
	char byte;

	RING->layout.slots = raw_request(RING, MEMSC_IOC_GROW, 256);
	for (int i = 0; i < 50; i++) {
		reads[i] = raw_post_async(RING, CALL(read, self->pipe[0], PTR(&byte), 1));
		accepts[i] = raw_post_async(RING, CALL(accept, listener));
		/* With several dedicated cores, calls may otherwise arrive in any order. */
		if (i < 10)
			flush(RING);
	}
	flush(RING);
	start_counting("memsc_waiter_wake");
	for (int i = 0; i < 10; i++) {
		EXPECT_EQ(1, write(self->pipe[1], "x", 1));
		EXPECT_EQ(0, connect(socket(AF_INET, SOCK_STREAM, 0), &address, sizeof(address)));
		EXPECT_EQ(1, raw_result(RING, reads[i]));
		EXPECT_LE(0, raw_result(RING, accepts[i]));
		AWAIT(LOAD(raw_board(RING)->doorbell));
	}
	wake_ups = stop_counting();
	EXPECT_LE(20, wake_ups);
	EXPECT_GE(2 * 20, wake_ups);
}

TEST_F(waiting, the_next_in_line_takes_over_from_a_call_that_is_cancelled)
{
	unsigned int slots[4];
	char byte;

	for (int i = 0; i < 4; i++) {
		slots[i] = raw_post_async(RING, CALL(read, self->pipe[0], PTR(&byte), 1));
		flush(RING);
	}
	for (int i = 2; i >= 0; i -= 2) {
		raw_request(RING, MEMSC_IOC_CANCEL, slots[i]);
		EXPECT_EQ(CANCELED(RESTARTABLE), raw_result(RING, slots[i]));
	}
	ASSERT_EQ(2, write(self->pipe[1], "xy", 2));
	EXPECT_EQ(1, raw_result(RING, slots[1]));
	EXPECT_EQ(1, raw_result(RING, slots[3]));
}

TEST_F(waiting, a_read_keeps_its_file_when_the_descriptor_is_reused)
{
	char byte = 0;
	unsigned int slot = raw_post_async(RING, CALL(read, self->pipe[0], PTR(&byte), 1));

	flush(RING);
	dup2(open("/dev/zero", O_RDONLY), self->pipe[0]);
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(1, raw_result(RING, slot));
	EXPECT_EQ('x', byte);
}

TEST_F(waiting, every_kind_of_large_write_is_whole_and_in_order)
{
	static unsigned int sent[1 << 18], received[ARRAY_SIZE(sent)];
	struct iovec halves[] = { { sent, 1000 }, { (char *)sent + 1000, sizeof(sent) - 1000 } };
	struct msghdr message = { .msg_iov = halves, .msg_iovlen = 2 };
	int ends[2];

	for (size_t i = 0; i < ARRAY_SIZE(sent); i++)
		sent[i] = i;
	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	const struct memsc_entry writes[] = {
		CALL(write, ends[0], PTR(sent), sizeof(sent)),
		CALL(writev, ends[0], PTR(halves), 2),
		CALL(sendto, ends[0], PTR(sent), sizeof(sent)),
		CALL(sendmsg, ends[0], PTR(&message)),
	};
	for (size_t i = 0; i < ARRAY_SIZE(writes); i++) {
		unsigned int out = raw_post_async(RING, writes[i]), in;

		memset(received, 0, sizeof(received));
		flush(RING);
		ASSERT_EQ(MEMSC_POSTED, raw_state(RING, out));
		in = raw_post_async(RING, CALL(recvfrom, ends[1], PTR(received), sizeof(received),
					       MSG_WAITALL));
		EXPECT_EQ((long)sizeof(sent), raw_result(RING, out));
		EXPECT_EQ((long)sizeof(sent), raw_result(RING, in));
		EXPECT_EQ(0, memcmp(sent, received, sizeof(sent)));
	}
}

TEST_F(waiting, a_canceled_write_reports_the_bytes_that_went)
{
	static char data[1 << 20];
	unsigned int slot =
		raw_post_async(RING, CALL(write, self->pipe[1], PTR(data), sizeof(data)));

	flush(RING);
	raw_request(RING, MEMSC_IOC_CANCEL, slot);
	EXPECT_EQ(fcntl(self->pipe[0], F_GETPIPE_SZ), raw_result(RING, slot));
}

/* Unlike a pipe, a FIFO has no IOCB_NOWAIT, and neither has the write to an eventfd. */
TEST_F(waiting, writes_to_a_fifo_and_an_eventfd_hold_no_worker)
{
	static char data[1 << 20];
	const eventfd_t most = -2;
	int event = eventfd(0, 0), fifo;
	unsigned int slots[2];

	ASSERT_EQ(0, eventfd_write(event, most));
	ASSERT_EQ(0, mkfifo("/tmp/waiting-fifo", 0600));
	fifo = open("/tmp/waiting-fifo", O_RDWR);
	unlink("/tmp/waiting-fifo");
	slots[0] = raw_post_async(RING, CALL(write, fifo, PTR(data), sizeof(data)));
	slots[1] = raw_post_async(RING, CALL(write, event, PTR(&most), sizeof(most)));
	flush(RING);
	EXPECT_EQ(0, count_blocked_workers("pipe") + count_blocked_workers("eventfd"));
	raw_request(RING, MEMSC_IOC_CANCEL, slots[0]);
	EXPECT_EQ(fcntl(fifo, F_GETPIPE_SZ), raw_result(RING, slots[0]));
	ASSERT_EQ(8, read(event, data, 8));
	EXPECT_EQ(8, raw_result(RING, slots[1]));
}

TEST_F(waiting, a_cancel_that_races_with_data_loses_none)
{
	pin_to(0);
	for (int i = 0; i < 2000; i++) {
		int got = -1;
		unsigned int slot = raw_post_async(RING, CALL(read, self->pipe[0], PTR(&got), 4));

		ASSERT_EQ(4, write(self->pipe[1], &i, 4));
		raw_request(RING, MEMSC_IOC_CANCEL, slot);
		if (raw_spin(RING, slot) == MEMSC_CANCELED)
			ASSERT_EQ(4, read(self->pipe[0], &got, 4));
		ASSERT_EQ(i, got);
	}
}

TEST_F(waiting, socket_timeouts_and_non_blocking_modes_give_eagain)
{
	const struct timeval brief = { .tv_usec = 20000 };
	int ends[2];
	char byte;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	const struct memsc_entry calls[] = {
		CALL(read, ends[0], PTR(&byte), 1),
		CALL(recvfrom, ends[1], PTR(&byte), 1, MSG_DONTWAIT),
		CALL(read, self->pipe[0], PTR(&byte), 1),
	};
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof(brief));
	fcntl(self->pipe[0], F_SETFL, O_NONBLOCK);
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		EXPECT_EQ(-EAGAIN, raw_result(RING, raw_post_async(RING, calls[i])));
}

TEST_F(waiting, calls_that_fail_at_once_do_not_wait)
{
	struct sockaddr_in address;
	int listener = listen_on_loopback(&address, 1), udp = socket(AF_INET, SOCK_DGRAM, 0);
	char byte;

#define RESULT(...) raw_result(RING, raw_post_async(RING, CALL(__VA_ARGS__)))
	EXPECT_EQ(-EBADF, RESULT(read, self->pipe[1], PTR(&byte), 1));
	EXPECT_EQ(0, RESULT(read, self->pipe[0], PTR(&byte), 0));
	EXPECT_EQ(-ESPIPE, RESULT(preadv2, self->pipe[0], 0, 0, 5));
	EXPECT_EQ(-ENOTSOCK, RESULT(recvfrom, self->pipe[0], PTR(&byte), 1));
	EXPECT_EQ(-ENOTCONN, RESULT(read, listener, PTR(&byte), 1));
	EXPECT_EQ(-EOPNOTSUPP, RESULT(accept, udp));
	EXPECT_EQ(-EFAULT, RESULT(recvmsg, udp, 0));
}

TEST_F(waiting, a_write_of_a_negative_length_writes_nothing)
{
	static char data[1 << 16];
	int unread = -1;

	ASSERT_LT(0, fcntl(self->pipe[1], F_SETPIPE_SZ, 1 << 20));
	EXPECT_EQ(-EFAULT, RESULT(write, self->pipe[1], PTR(data), -1L));
	EXPECT_EQ(0, ioctl(self->pipe[0], FIONREAD, &unread) ?: unread);
}

TEST_F(waiting, accept_and_connect_meet)
{
	struct sockaddr_in address, peer = {};
	socklen_t size = sizeof(peer);
	int listener = listen_on_loopback(&address, 1), client = socket(AF_INET, SOCK_STREAM, 0);
	unsigned int slot =
		raw_post_async(RING, CALL(accept4, listener, PTR(&peer), PTR(&size), SOCK_CLOEXEC));

	flush(RING);
	EXPECT_EQ(0, RESULT(connect, client, PTR(&address), sizeof(address)));
	EXPECT_EQ(FD_CLOEXEC, fcntl(raw_result(RING, slot), F_GETFD));
	EXPECT_EQ(AF_INET, peer.sin_family);
	close(listener);
	client = socket(AF_INET, SOCK_STREAM, 0);
	EXPECT_EQ(-ECONNREFUSED, RESULT(connect, client, PTR(&address), sizeof(address)));
}

TEST_F(waiting, a_canceled_connect_leaves_the_socket_unconnected)
{
	struct sockaddr_in full, roomy;
	int client = socket(AF_INET, SOCK_STREAM, 0);
	unsigned int slot;

	listen_on_loopback(&full, 0);
	listen_on_loopback(&roomy, 1);
	ASSERT_EQ(0, connect(socket(AF_INET, SOCK_STREAM, 0), &full, sizeof(full)));
	slot = raw_post_async(RING, CALL(connect, client, PTR(&full), sizeof(full)));
	flush(RING);
	raw_request(RING, MEMSC_IOC_CANCEL, slot);
	EXPECT_EQ(MEMSC_CANCELED, raw_spin(RING, slot));
	EXPECT_EQ(0, connect(client, &roomy, sizeof(roomy)));
}

/* An unconnected sender always polls as writable, and is not woken when its peer has room. */
TEST_F(waiting, a_datagram_to_a_full_stranger_still_arrives)
{
	int receiver = socket(AF_UNIX, SOCK_DGRAM, 0), sender = socket(AF_UNIX, SOCK_DGRAM, 0);
	struct sockaddr address = { AF_UNIX, "\0full" };
	unsigned int slot;
	char byte;

	ASSERT_EQ(0, bind(receiver, &address, sizeof(address)));
	while (sendto(socket(AF_UNIX, SOCK_DGRAM, 0), "x", 1, MSG_DONTWAIT, &address,
		      sizeof(address)) == 1)
		;
	slot = raw_post_async(RING,
			      CALL(sendto, sender, PTR("y"), 1, 0, PTR(&address), sizeof(address)));
	AWAIT(count_blocked_workers("unix_wait_for_peer"));
	ASSERT_EQ(1, read(receiver, &byte, 1));
	EXPECT_EQ(1, raw_result(RING, slot));
}

TEST_F(waiting, splice_waits_for_its_input_without_a_worker)
{
	int file = memfd_create("target", 0);
	unsigned int slot = raw_post_async(RING, CALL(splice, self->pipe[0], 0, file, 0, 100));

	flush(RING);
	EXPECT_EQ(0, count_blocked_workers("pipe"));
	ASSERT_EQ(3, write(self->pipe[1], "abc", 3));
	EXPECT_EQ(3, raw_result(RING, slot));
}

static void fill(int socket)
{
	static const char block[65536];

	while (send(socket, block, sizeof(block), MSG_DONTWAIT) > 0)
		;
}

/* The entry's result, or CANCELED() if it is still waiting after a long time. */
static long result_unless_stuck(struct raw *ring, struct memsc_entry call)
{
	call.deadline = now_ns() + 5000000000;
	return raw_result(ring, raw_post_async(ring, with(MEMSC_ENTRY_DEADLINE, call)));
}

#define AT_ONCE(...) result_unless_stuck(RING, CALL(__VA_ARGS__))

TEST_F(waiting, a_send_that_fits_does_not_wait_for_its_socket_to_poll_as_writable)
{
	struct mmsghdr message = { .msg_hdr = { .msg_iov = &(struct iovec){ "x", 1 },
						.msg_iovlen = 1 } };
	int ends[2], file = open("/etc/passwd", O_RDONLY);

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	while (poll(&(struct pollfd){ .fd = ends[0], .events = POLLOUT }, 1, 0))
		ASSERT_EQ(1, write(ends[0], "x", 1));
	EXPECT_EQ(1, AT_ONCE(sendfile, ends[0], file, 0, 1));
	lseek(file, -2, SEEK_END);
	EXPECT_EQ(2, AT_ONCE(sendfile, ends[0], file, 0, 1 << 30));
	EXPECT_EQ(1, AT_ONCE(sendmmsg, ends[0], PTR(&message), 1));
}

TEST_F(waiting, a_sendfile_to_a_full_socket_holds_no_worker)
{
	static char drained[1 << 20];
	int ends[2], file = open("/etc/passwd", O_RDONLY);
	unsigned int slot;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	fill(ends[0]);
	slot = raw_post_async(RING, CALL(sendfile, ends[0], file, 0, 1));
	flush(RING);
	EXPECT_EQ(MEMSC_POSTED, raw_state(RING, slot));
	EXPECT_EQ(0, count_blocked_workers("sock_alloc_send"));
	ASSERT_LT(0, read(ends[1], drained, sizeof(drained)));
	EXPECT_EQ(1, raw_result(RING, slot));
}

TEST_F(waiting, a_call_that_moves_nothing_or_has_a_non_blocking_output_does_not_wait)
{
	int blocking[2], other[2], ends[2];

	ASSERT_EQ(0, pipe(blocking) || pipe2(other, O_NONBLOCK));
	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	fill(ends[0]);
	EXPECT_EQ(-EAGAIN, AT_ONCE(splice, self->pipe[0], 0, other[1], 0, 1));
	EXPECT_EQ(-EAGAIN, AT_ONCE(tee, self->pipe[0], other[1], 1));
	EXPECT_EQ(-EBADF, AT_ONCE(splice, self->pipe[0], 0, 999, 0, 1));
	EXPECT_EQ(0, AT_ONCE(splice, self->pipe[0], 0, blocking[1], 0, 0));
	EXPECT_EQ(0, AT_ONCE(tee, self->pipe[0], blocking[1], 0));
	EXPECT_EQ(0, AT_ONCE(sendfile, ends[0], open("/etc/passwd", O_RDONLY), 0, 0));
	EXPECT_EQ(0, AT_ONCE(sendmmsg, ends[0], 0, 0));
	EXPECT_EQ(0, AT_ONCE(recvmmsg, ends[0], 0, 0));
}

#ifdef SYS_poll
/* The socket stays full, so the poll goes on waiting. */
TEST_F(waiting, a_send_fails_when_its_peer_shuts_down_although_a_poll_came_first)
{
	struct pollfd writable = { .events = POLLOUT };
	unsigned int slot;
	int ends[2];

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	fill(writable.fd = ends[0]);
	raw_post_async(RING, CALL(poll, PTR(&writable), 1, -1));
	flush(RING);
	slot = raw_post_async(RING, CALL(sendto, ends[0], PTR("x"), 1, MSG_NOSIGNAL));
	flush(RING);
	ASSERT_EQ(0, shutdown(ends[1], SHUT_RD));
	EXPECT_EQ(-EPIPE, raw_result(RING, slot));
}
#endif

static char lots[8 << 20];

/* Returns a connected socket whose buffers cannot hold "lots". */
static int connect_on_loopback(int *peer)
{
	struct sockaddr_in address;
	int listener = listen_on_loopback(&address, 1), client = socket(AF_INET, SOCK_STREAM, 0);

	if (connect(client, &address, sizeof(address)))
		err(1, "cannot connect");
	*peer = accept(listener, NULL, NULL);
	return client;
}

TEST_F(waiting, a_write_that_has_sent_some_bytes_raises_no_sigpipe)
{
	int peer, client = connect_on_loopback(&peer);
	unsigned int slot = raw_post_async(RING, CALL(write, client, PTR(lots), sizeof(lots)));

	flush(RING);
	ASSERT_EQ(0, shutdown(client, SHUT_WR));
	EXPECT_LT(0, raw_result(RING, slot));
}

TEST_F(waiting, a_timestamp_in_the_error_queue_does_not_cut_a_write_short)
{
	const int stamps = SOF_TIMESTAMPING_TX_SCHED | SOF_TIMESTAMPING_OPT_TSONLY;
	int peer, client = connect_on_loopback(&peer);
	unsigned int slot;

	ASSERT_EQ(0, setsockopt(client, SOL_SOCKET, SO_TIMESTAMPING, &stamps, sizeof(stamps)));
	ASSERT_EQ(1, write(client, lots, 1));
	ASSERT_EQ(1, poll(&(struct pollfd){ .fd = client }, 1, -1));
	slot = raw_post_async(RING, CALL(write, client, PTR(lots), sizeof(lots) - 1));
	flush(RING);
	ASSERT_EQ(MEMSC_POSTED, raw_state(RING, slot));
	EXPECT_EQ(0, count_blocked_workers("wait_woken"));
	EXPECT_EQ((long)sizeof(lots), recv(peer, lots, sizeof(lots), MSG_WAITALL));
	EXPECT_EQ((long)sizeof(lots) - 1, raw_result(RING, slot));
}

TEST(a_process_exits_although_its_call_holds_a_socket_that_lingers)
{
	struct sockaddr_in address;
	int listener = listen_on_loopback(&address, 1);
	pid_t child = fork();

	if (!child) {
		const struct linger an_hour = { 1, 3600 };
		int client = socket(AF_INET, SOCK_STREAM, 0);
		struct raw ring;

		if (connect(client, &address, sizeof(address)) ||
		    setsockopt(client, SOL_SOCKET, SO_LINGER, &an_hour, sizeof(an_hour)))
			err(1, "cannot connect");
		raw_open(&ring, MEMSC_RING_UNORDERED, 64);
		raw_post_async(&ring, CALL(write, client, PTR(lots), sizeof(lots)));
		flush(&ring);
		_exit(close(client));
	}
	EXPECT_EQ(0, wait_status(child));
	close(listener);
}

TEST_F(waiting, a_write_that_waits_for_the_pipes_lock_holds_up_no_other_call)
{
	static char drained[1 << 20];
	/* More pages than a full socket's last buffer can take on. */
	const long size = 20 * 4096;
	unsigned int splicing, writing;
	int pair[2];

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	fill(pair[0]);
	ASSERT_LT(0, fcntl(self->pipe[1], F_SETPIPE_SZ, 2 * size));
	ASSERT_EQ(size, write(self->pipe[1], drained, size));
	splicing = raw_post_async(RING, CALL(splice, self->pipe[0], 0, pair[0], 0, size));
	AWAIT(count_blocked_workers("sock_alloc_send"));
	writing = raw_post_async(RING, CALL(write, self->pipe[1], PTR("y"), 1));
	/* The function that takes the lock differs between kernels. */
	AWAIT(count_blocked_workers("pipe_") || count_blocked_workers("rt_mutex"));
	EXPECT_LT(0, raw_call(RING, CALL(read, pair[1], PTR(drained), sizeof(drained))));
	EXPECT_LT(0, raw_result(RING, splicing));
	EXPECT_EQ(1, raw_result(RING, writing));
}

static int blocker[2];

static void *block_the_old_pool(void *barrier)
{
	struct raw ring;
	char byte;

	raw_open(&ring, 0, 64);
	raw_call(&ring, CALL(getpid));
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	raw_call(&ring, CALL(getpid));
	/* A surplus worker goes after a second, and nothing shows that one has stayed. */
	sleep(2);
	return (void *)raw_call(&ring, CALL(read, blocker[0], PTR(&byte), 1));
}

TEST_F(waiting, calls_that_stay_behind_when_their_ring_moves_keep_a_spare)
{
	pthread_barrier_t barrier;
	unsigned int reading;
	pthread_t other;
	char byte;

	ASSERT_EQ(0, pipe(blocker) || pthread_barrier_init(&barrier, NULL, 2));
	reading = raw_post_async(RING, CALL(read, self->pipe[0], PTR(&byte), 1));
	flush(RING);
	ASSERT_EQ(0, pthread_create(&other, NULL, block_the_old_pool, &barrier));
	pthread_barrier_wait(&barrier);
	ASSERT_EQ(1, nice(1));
	ASSERT_EQ(BOUNCED(CONTEXT), raw_call(RING, CALL(getpid)));
	ASSERT_EQ(0, raw_enter(RING, 0, 0));
	pthread_barrier_wait(&barrier);
	AWAIT(count_blocked_workers("pipe_read"));

	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(BOUNCED(CONTEXT), raw_result(RING, reading));
	ASSERT_EQ(1, write(blocker[1], "x", 1));
	pthread_join(other, NULL);
}

TEST_HARNESS_MAIN
