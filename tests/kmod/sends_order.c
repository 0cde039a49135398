// SPDX-License-Identifier: MIT
/* Deferred sends are transmitted in order, and everything else on the socket comes after them. */
#include <linux/sockios.h>
#include <sys/sendfile.h>

#include "sends.h"
#include "uring.h"

#define TRACING "/sys/kernel/tracing/"

SENDS_FIXTURE(order)

static bool sender_has_traced(const char *event)
{
	FILE *trace = fopen(TRACING "trace", "r");
	bool found = false;
	char line[256];

	while (fgets(line, sizeof(line), trace))
		found |= strstr(line, "memsc-scan/1") && strstr(line, event);
	fclose(trace);
	return found;
}

TEST_F(order, a_sender_joins_neighbouring_sends_and_each_is_counted)
{
	unsigned int sends = 0;
	char event[80];

	CONNECT();
	snprintf(event, sizeof(event), "memsc_send: tid=%d fd=%d sends=3 bytes=60\n", gettid(),
		 STREAM->fd);
	write_file(TRACING "events/memsc/memsc_send/enable", "1");
	do {
		for (int size = 10; size <= 30; size += 10, sends++)
			stream_queue(STREAM, size);
		stream_announce(STREAM);
		ASSERT_TRUE(stream_arrives(STREAM));
	} while (!sender_has_traced(event));
	write_file(TRACING "events/memsc/memsc_send/enable", "0");
	/* This waits for the socket's lock, and so for the count. */
	get_option(STREAM->fd, SOL_TCP, TCP_NODELAY);
	EXPECT_EQ(sends, own_stat().deferred);
	AWAIT(own_stat().sender_ns);
}

TEST_F(order, sends_of_every_size_wrap_around_the_buffer)
{
	size_t deferred = 0;

	CONNECT();
	REQUIRE(!set_option(STREAM->fd, SOL_SOCKET, SO_SNDBUF, 4 * MEMSC_CHANNEL_BYTES));
	for (size_t size = 1; deferred < 8 * MEMSC_CHANNEL_BYTES; size = size * 3 % 20011) {
		if (stream_outbox && stream_put(STREAM, size) == MEMSC_PUT_DONE)
			deferred += size;
		else
			stream_grant(STREAM);
		ASSERT_TRUE(stream_arrives(STREAM));
	}
	stream_queue(STREAM, MEMSC_CHANNEL_BYTES);
	EXPECT_TRUE(stream_arrives(STREAM));
}

TEST_F(order, many_sockets_each_get_their_own_bytes)
{
	struct stream streams[70];

	for (size_t i = 0; i < ARRAY_SIZE(streams); i++) {
		REQUIRE(stream_connect(&streams[i], variant->address, 0));
		streams[i].sent = streams[i].received = i << 20;
	}
	for (size_t i = 0; i < 4 * ARRAY_SIZE(streams); i++) {
		stream_queue(&streams[i % ARRAY_SIZE(streams)], SOME);
		stream_announce(&streams[i % ARRAY_SIZE(streams)]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(streams); i++)
		ASSERT_TRUE(stream_arrives(&streams[i]));
	AWAIT(own_stat().deferred == 4 * ARRAY_SIZE(streams));
}

/* The bytes that follow the first SOME. */
static const char *second_part(void)
{
	return stream_next(&(struct stream){ .sent = SOME }, SOME);
}

#define EXPECT_BEHIND_QUEUED_BYTES(call)             \
	do {                                         \
		stream_queue(STREAM, SOME);          \
		ASSERT_EQ(SOME, call);               \
		STREAM->sent += SOME;                \
		ASSERT_TRUE(stream_arrives(STREAM)); \
	} while (0)

TEST_F(order, a_write_comes_after)
{
	EACH_TRIAL()
		EXPECT_BEHIND_QUEUED_BYTES(write(STREAM->fd, second_part(), SOME));
}

TEST_F(order, a_write_to_a_duplicate_comes_after)
{
	EACH_TRIAL()
		EXPECT_BEHIND_QUEUED_BYTES(write(dup(STREAM->fd), second_part(), SOME));
}

TEST_F(order, a_sent_file_comes_after)
{
	int file = memfd_create("file", 0);

	REQUIRE(write(file, second_part(), SOME) == SOME);
	EACH_TRIAL()
		EXPECT_BEHIND_QUEUED_BYTES(sendfile(STREAM->fd, file, &(off_t){ 0 }, SOME));
}

TEST_F(order, a_splice_comes_after)
{
	int ends[2];

	REQUIRE(!pipe(ends));
	EACH_TRIAL() {
		REQUIRE(write(ends[1], second_part(), SOME) == SOME);
		EXPECT_BEHIND_QUEUED_BYTES(splice(ends[0], NULL, STREAM->fd, NULL, SOME, 0));
	}
}

TEST_F(order, a_send_of_io_uring_comes_after)
{
	struct uring uring;

	uring_open(&uring);
	EACH_TRIAL() {
		struct io_uring_sqe send = { .opcode = IORING_OP_SEND,
					     .fd = STREAM->fd,
					     .addr = PTR(second_part()),
					     .len = SOME };

		EXPECT_BEHIND_QUEUED_BYTES(uring_call(&uring, send));
	}
}

TEST_F(order, a_shutdown_comes_after_and_no_send_after_that)
{
	EACH_TRIAL() {
		stream_queue(STREAM, SOME);
		ASSERT_EQ(0, shutdown(STREAM->fd, SHUT_WR));
		EXPECT_EQ(MEMSC_PUT_CLOSED, stream_put(STREAM, 1));
		EXPECT_EQ(MEMSC_BOUNCE_FILE, stream_ask(STREAM));
		ASSERT_TRUE(stream_ends(STREAM));
	}
}

TEST_F(order, the_socket_reports_them_as_not_yet_sent)
{
	int bytes;

	EACH_TRIAL() {
		REQUIRE(!set_option(STREAM->fd, SOL_TCP, TCP_CORK, 1));
		stream_queue(STREAM, SOME);
		ASSERT_EQ(0, ioctl(STREAM->fd, done % 2 ? SIOCOUTQ : SIOCOUTQNSD, &bytes));
		/* A cork gives way after 200 ms. */
		trial->late = events_of(STREAM->peer, POLLIN, 0);
		EXPECT_TRUE(bytes == SOME || trial->late);
	}
}

TEST_F(order, pulling_the_cork_sends_them)
{
	EACH_TRIAL() {
		REQUIRE(!set_option(STREAM->fd, SOL_TCP, TCP_CORK, 1));
		stream_queue(STREAM, SOME);
		ASSERT_EQ(0, set_option(STREAM->fd, SOL_TCP, TCP_CORK, 0));
		EXPECT_EQ(0, stream_queued(STREAM));
		ASSERT_TRUE(stream_arrives(STREAM));
	}
}

/* Between the holder and another task that writes to the socket. */
static int talk[2];

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

/* Writes to the descriptor that it is passed, or else to the one that it has. */
static void *write_when_told(void *unused)
{
	union rights rights;
	struct msghdr message = { .msg_control = &rights, .msg_controllen = sizeof(rights) };
	int fd;

	REQUIRE(write(talk[1], "", 1) == 1 && recvmsg(talk[1], &message, 0) >= 0);
	fd = message.msg_controllen ? *(int *)CMSG_DATA(&rights.header) : STREAM->fd;
	trial->late = events_of(STREAM->peer, POLLIN, 0);
	REQUIRE(write(fd, second_part(), SOME) == SOME);
	return unused;
}

static void queue_and_tell(bool pass)
{
	union rights rights = { .header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_control = &rights, .msg_controllen = pass * sizeof(rights) };
	char byte;

	memcpy(CMSG_DATA(&rights.header), &STREAM->fd, sizeof(int));
	REQUIRE(read(talk[0], &byte, 1) == 1);
	stream_queue(STREAM, SOME);
	REQUIRE(!sendmsg(talk[0], &message, 0));
	STREAM->sent += SOME;
}

TEST_F(order, another_threads_write_comes_after)
{
	pthread_t thread;

	REQUIRE(!socketpair(AF_UNIX, SOCK_DGRAM, 0, talk));
	EACH_TRIAL() {
		REQUIRE(!pthread_create(&thread, NULL, write_when_told, NULL));
		queue_and_tell(false);
		pthread_join(thread, NULL);
		ASSERT_TRUE(stream_arrives(STREAM));
	}
}

static bool child_writes_after(bool pass)
{
	pid_t child = fork();

	if (!child) {
		if (pass)
			close(STREAM->fd);
		write_when_told(NULL);
		_exit(0);
	}
	queue_and_tell(pass);
	return !wait_status(child) && stream_arrives(STREAM);
}

TEST_F(order, a_childs_write_comes_after)
{
	REQUIRE(!socketpair(AF_UNIX, SOCK_DGRAM, 0, talk));
	EACH_TRIAL()
		ASSERT_TRUE(child_writes_after(false));
}

TEST_F(order, a_write_to_a_passed_descriptor_comes_after)
{
	REQUIRE(!socketpair(AF_UNIX, SOCK_DGRAM, 0, talk));
	EACH_TRIAL()
		ASSERT_TRUE(child_writes_after(true));
}

static void *take_over(void *unused)
{
	stream_grant(STREAM);
	stream_queue(STREAM, SOME);
	return unused;
}

TEST_F(order, a_channel_passes_between_threads_with_its_bytes)
{
	EACH_TRIAL() {
		stream_queue(STREAM, SOME);
		run_thread(take_over, NULL);
		take_over(NULL);
		ASSERT_TRUE(stream_arrives(STREAM));
	}
}

TEST_HARNESS_MAIN
