// SPDX-License-Identifier: MIT
/* Unordered calls that wait on a pipe or socket without a worker, and end as a trap would. */
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "raw.h"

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

#define TRACING "/sys/kernel/tracing/"

/* Has a kprobe count the module's wake-ups of waiting calls. */
static void count_wake_ups(void)
{
	write_file(TRACING "kprobe_events", "p:waiting/wakes memsc:memsc_waiter_wake");
	write_file(TRACING "events/waiting/wakes/enable", "1");
}

static long counted_wake_ups(void)
{
	long count = -1;

	sscanf(first_line(TRACING "kprobe_profile"), " wakes %ld", &count);
	write_file(TRACING "events/waiting/wakes/enable", "0");
	write_file(TRACING "kprobe_events", "-:waiting/wakes");
	return count;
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
	count_wake_ups();
	for (int i = 0; i < 10; i++) {
		EXPECT_EQ(1, write(self->pipe[1], "x", 1));
		EXPECT_EQ(0, connect(socket(AF_INET, SOCK_STREAM, 0), &address, sizeof(address)));
		EXPECT_EQ(1, raw_result(RING, reads[i]));
		EXPECT_LE(0, raw_result(RING, accepts[i]));
		AWAIT(LOAD(raw_board(RING)->doorbell));
	}
	wake_ups = counted_wake_ups();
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

TEST(a_process_exits_although_its_call_holds_a_socket_that_lingers)
{
	static char lots[8 << 20];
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
