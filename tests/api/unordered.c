// SPDX-License-Identifier: MIT
/* Unordered calls: blocking, parking and the pool's size. */
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/uio.h>

#include "conformance.h"

static const struct timespec hour = { 3600, 0 };

TEST_F(api, blocked_calls_of_every_kind_hold_up_no_other)
{
	int locked = make_file("lock", ""), again = make_file("lock", ""), event = eventfd(0, 0);
	struct pollfd ready = { self->pipe.in, POLLIN, 0 };
	struct channel ordered = make_pipe();
	memsc_idx reading, sleeping, polling, locking, opening, counting, held;
	uint64_t count = 0;
	char byte;

	MUST(flock(locked, LOCK_EX));
	MUST(mkfifo("fifo", 0600));
	held = memsc_add(SYS_read, ordered.in, &byte, 1L);
	reading = memsc_add_async(SYS_read, self->pipe.in, self->buffer, 1L);
	sleeping = memsc_add_async(SYS_nanosleep, &hour, NULL);
#ifdef SYS_poll
	polling = memsc_add_async(SYS_poll, &ready, 1L, -1);
#else
	polling = memsc_add_async(SYS_read, ready.fd, &byte, 1L);
#endif
	locking = memsc_add_async(SYS_flock, again, LOCK_EX);
	opening = memsc_add_async(SYS_openat, AT_FDCWD, "fifo", O_RDONLY);
	counting = memsc_add_async(SYS_read, event, &count, 8L);
	EXPECT_EQ(getppid(), ASYNC(getppid));
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_any_for(10 * MS));

	MUST(eventfd_write(event, 7));
	EXPECT_EQ(8, memsc_retval(counting));
	EXPECT_EQ(7UL, count);
	MUST(open("fifo", O_WRONLY));
	EXPECT_GE(memsc_retval(opening), 0);
	close(locked);
	EXPECT_EQ(0, memsc_retval(locking));
	put(self->pipe.out, "ab");
	EXPECT_EQ(1, memsc_retval(polling));
	EXPECT_EQ(1, memsc_retval(reading));
	EXPECT_FALSE(memsc_ready(held));
	EXPECT_FALSE(memsc_ready(sleeping));
	memsc_cancel(held);
}

TEST_F(api, an_ordered_call_can_end_an_unordered_one_and_the_reverse)
{
	memsc_idx call = memsc_add_async(SYS_read, self->pipe.in, self->buffer, 8L);

	memsc_add(SYS_write, self->pipe.out, "ab", 2L);
	EXPECT_EQ(2, memsc_retval(call));
	call = memsc_add(SYS_read, self->pipe.in, self->buffer, 8L);
	memsc_add_async(SYS_write, self->pipe.out, "abc", 3L);
	EXPECT_EQ(3, memsc_retval(call));
}

TEST_F(api, a_pending_call_does_not_keep_other_slots_from_reuse)
{
	memsc_idx call = memsc_add_async(SYS_read, self->pipe.in, self->buffer, 8L);

	for (int i = 0; i < 300; i++)
		ASSERT_EQ(getppid(), i % 2 ? CALL(getppid) : ASYNC(getppid));
	put(self->pipe.out, "a");
	EXPECT_EQ(1, memsc_retval(call));
}

TEST_F_TIMEOUT(api, ten_thousand_pending_reads_need_at_most_eight_threads, 100)
{
	enum {
		READS = 10000,
		FILES = 200
	};
	static unsigned char bytes[READS], feed[READS / FILES];
	static struct memsc_completion done[256];
	static struct channel channels[FILES];
	int reaped = 0, count;

	ASSERT_EQ(0, memsc_reserve(READS + 1));
	for (int i = 0; i < FILES; i++)
		channels[i] = i % 2 ? make_pipe() : make_sockets();
	for (int i = 0; i < READS; i++)
		MUST(memsc_set_user(
			memsc_add_async(SYS_read, channels[i % FILES].in, &bytes[i], 1L), i));
	/* Calls start in order, so by the end of one that needs a worker, all have been tried. */
	EXPECT_EQ(0, ASYNC(nanosleep, milliseconds(1), NULL));
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_any_for(10 * MS));
	EXPECT_LE(count_servers(), 8);

	for (int i = 0; i < FILES; i++) {
		memset(feed, i + 1, sizeof(feed));
		MUST(write(channels[i].out, feed, sizeof(feed)));
	}
	for (; (count = memsc_reap(done, 256, MEMSC_FOREVER)); reaped += count) {
		for (int i = 0; i < count; i++) {
			ASSERT_EQ(1, done[i].result);
			ASSERT_EQ(done[i].user % FILES + 1, bytes[done[i].user]);
		}
	}
	EXPECT_EQ(READS, reaped);
}

TEST_F(api, of_two_readers_one_gets_the_byte_and_the_other_waits)
{
	struct memsc_completion done[2];

	memsc_add_async(SYS_read, self->pipe.in, self->buffer, 1L);
	memsc_add_async(SYS_read, self->pipe.in, self->buffer + 1, 1L);
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(0, memsc_reap(done, 2, 10 * MS));
		put(self->pipe.out, "x");
		ASSERT_EQ(1, memsc_reap(done, 2, MEMSC_FOREVER));
		EXPECT_EQ(1, done[0].result);
	}
	EXPECT_STREQ("xx", self->buffer);
}

TEST_F(api, a_large_write_and_a_waitall_read_transfer_everything)
{
	enum {
		SIZE = 1 << 20
	};
	static char sent[SIZE], received[SIZE];
	struct channel sockets = make_sockets();
	memsc_idx writing;

	for (int i = 0; i < SIZE; i++)
		sent[i] = (char)(i % 251);
	writing = memsc_add_async(SYS_write, sockets.out, sent, (long)SIZE);
	EXPECT_BLOCKED(writing);
	EXPECT_EQ(SIZE, ASYNC(recvfrom, sockets.in, received, (long)SIZE, MSG_WAITALL, NULL, NULL));
	EXPECT_EQ(SIZE, memsc_retval(writing));
	EXPECT_EQ(0, memcmp(sent, received, SIZE));
}

TEST_F(api, a_socket_can_wait_in_both_directions)
{
	static char filler[1 << 16];
	struct channel sockets = make_sockets();
	memsc_idx reading, writing;

	while (send(sockets.in, filler, sizeof(filler), MSG_DONTWAIT) > 0)
		;
	reading = memsc_add_async(SYS_read, sockets.in, self->buffer, 8L);
	writing = memsc_add_async(SYS_write, sockets.in, "x", 1L);
	EXPECT_BLOCKED(writing);
	put(sockets.out, "ab");
	EXPECT_EQ(2, memsc_retval(reading));
	EXPECT_FALSE(memsc_ready(writing));
	while (recv(sockets.out, filler, sizeof(filler), MSG_DONTWAIT) > 0)
		;
	EXPECT_EQ(1, memsc_retval(writing));
}

TEST_F(api, calls_that_a_trap_would_end_at_once_do_not_wait)
{
	struct channel sockets = make_sockets();
	struct sockaddr_in address;
	int listener = make_listener(&address, 1);

	EXPECT_EQ(0, ASYNC(read, self->pipe.in, self->buffer, 0L));
	EXPECT_EQ(-EBADF, ASYNC(read, self->pipe.out, self->buffer, 1L));
	EXPECT_EQ(-EBADF, ASYNC(read, -1, self->buffer, 1L));
	EXPECT_EQ(-ENOTSOCK, ASYNC(recvfrom, self->pipe.in, self->buffer, 1L, 0, NULL, NULL));
	EXPECT_EQ(-EINVAL, ASYNC(accept, sockets.in, NULL, NULL));
	EXPECT_EQ(-ENOTCONN, ASYNC(read, listener, self->buffer, 1L));
	EXPECT_EQ(-EAGAIN, ASYNC(recvfrom, sockets.in, self->buffer, 1L, MSG_DONTWAIT, NULL, NULL));
	MUST(fcntl(self->pipe.in, F_SETFL, O_NONBLOCK));
	EXPECT_EQ(-EAGAIN, ASYNC(read, self->pipe.in, self->buffer, 1L));
}

TEST_F(api, a_write_that_fits_does_not_wait_for_the_socket_to_poll_as_writable)
{
	static char block[1024];
	struct channel trapped = make_sockets(), posted = make_sockets();

	while (send(trapped.out, block, sizeof(block), MSG_DONTWAIT) > 0)
		ASSERT_EQ(1024, ASYNC(write, posted.out, block, sizeof(block)));
	for (int i = 0; i < 50; i++)
		MUST(memsc_add_async(SYS_write, posted.out, block, sizeof(block)));
	EXPECT_EQ(0, ASYNC(nanosleep, milliseconds(1), NULL));
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_any_for(10 * MS));
	EXPECT_LE(count_servers(), 8);
}

TEST_F(api, a_transfer_of_a_negative_length_moves_nothing)
{
	static char data[1 << 20];
	struct channel sockets = make_sockets();

	EXPECT_EQ(-EFAULT, ASYNC(write, self->pipe.out, data, -1L));
	ASSERT_EQ(-EFAULT,
		  memsc_retval(memsc_add_timed(5000 * MS, SYS_write, sockets.out, data, -1L)));
	put(sockets.out, "x");
	EXPECT_EQ(-EFAULT, ASYNC(read, sockets.in, data, -1L));
	EXPECT_EQ(1, bytes_in(sockets.in));
}

TEST_F(api, a_send_to_a_full_socket_fails_when_its_peer_stops_reading)
{
	struct channel sockets = make_sockets();
	memsc_idx idx;

	while (send(sockets.out, self->buffer, sizeof(self->buffer), MSG_DONTWAIT) > 0)
		;
	idx = memsc_add_async(SYS_sendto, sockets.out, "x", 1L, MSG_NOSIGNAL, NULL, 0L);
	EXPECT_BLOCKED(idx);
	MUST(shutdown(sockets.in, SHUT_RD));
	ASSERT_EQ(0, memsc_wait_for(idx, 5000 * MS));
	EXPECT_EQ(-EPIPE, memsc_retval(idx));
}

TEST_F(api, a_write_that_has_sent_some_bytes_raises_no_sigpipe)
{
	static char lots[8 << 20];
	const struct iovec vector = { lots, sizeof(lots) };

	for (int vectored = 0; vectored < 2; vectored++) {
		struct channel sockets = make_sockets();
		memsc_idx idx = vectored ?
					memsc_add_async(SYS_writev, sockets.out, &vector, 1L) :
					memsc_add_async(SYS_write, sockets.out, lots, sizeof(lots));

		do {
			EXPECT_BLOCKED(idx);
		} while (!bytes_in(sockets.in));
		MUST(shutdown(sockets.out, SHUT_RDWR));
		EXPECT_LT(0, memsc_retval(idx));
	}
}

TEST_F(api, a_socket_timeout_applies)
{
	const struct timeval timeout = { 0, 20000 };
	struct channel sockets = make_sockets();

	MUST(setsockopt(sockets.in, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	EXPECT_EQ(-EAGAIN, ASYNC(read, sockets.in, self->buffer, 1L));
}

TEST_F(api, a_hang_up_ends_every_waiting_read)
{
	memsc_idx first = memsc_add_async(SYS_read, self->pipe.in, self->buffer, 1L);
	memsc_idx second = memsc_add_async(SYS_read, self->pipe.in, self->buffer, 1L);

	EXPECT_BLOCKED(second);
	close(self->pipe.out);
	EXPECT_EQ(0, memsc_retval(first));
	EXPECT_EQ(0, memsc_retval(second));
}

TEST_F(api, a_waiting_read_is_not_confused_with_a_later_one_on_its_number)
{
	struct channel other = make_pipe();
	memsc_idx old = memsc_add_async(SYS_read, self->pipe.in, self->buffer, 8L), new;

	EXPECT_EQ(0, ASYNC(nanosleep, milliseconds(1), NULL));
	EXPECT_BLOCKED(old);
	MUST(dup(self->pipe.in));
	MUST(dup2(other.in, self->pipe.in));
	new = memsc_add_async(SYS_read, self->pipe.in, self->buffer + 8, 8L);
	EXPECT_BLOCKED(new);
	put(other.out, "new");
	EXPECT_EQ(3, memsc_retval(new));
	put(self->pipe.out, "older");
	EXPECT_EQ(on_module(variant) ? 5 : -EBADF, memsc_retval(old));
}

TEST_F(api, of_many_waiting_reads_none_touches_a_file_that_took_its_number)
{
	struct channel last = self->pipe, other = make_pipe();
	memsc_idx call = 0;
	long result;

	ASSERT_EQ(0, memsc_reserve(200));
	for (int i = 0; i < 100; i++) {
		last = make_pipe();
		call = memsc_add_async(SYS_read, last.in, self->buffer, 8L);
	}
	EXPECT_EQ(0, ASYNC(nanosleep, milliseconds(1), NULL));
	EXPECT_BLOCKED(call);
	MUST(dup(last.in));
	MUST(dup2(other.in, last.in));
	put(other.out, "new");
	put(last.out, "older");
	result = memsc_retval(call);
	EXPECT_EQ(on_module(variant) ? 5 : -EBADF, result);
	EXPECT_EQ(3, bytes_in(other.in));
}

TEST_F(api, accept_and_connect_meet)
{
	struct sockaddr_in address;
	int listener = make_listener(&address, 1), client = MUST(socket(AF_INET, SOCK_STREAM, 0));
	memsc_idx accepting = memsc_add_async(SYS_accept4, listener, NULL, NULL, SOCK_CLOEXEC);
	int server;

	EXPECT_BLOCKED(accepting);
	EXPECT_EQ(0, ASYNC(connect, client, &address, sizeof(address)));
	server = memsc_retval(accepting);
	EXPECT_EQ(FD_CLOEXEC, fcntl(server, F_GETFD));
	put(client, "hello");
	EXPECT_EQ(5, ASYNC(read, server, self->buffer, 8L));
}

TEST_F(api, the_pool_grows_for_blocked_calls_and_shrinks_when_idle)
{
	memsc_idx calls[12];

	for (int i = 0; i < 12; i++)
		calls[i] = memsc_add_async(SYS_nanosleep, &hour, NULL);
	while (count_servers() < 12)
		EXPECT_BLOCKED(calls[11]);
	for (int i = 0; i < 12; i++)
		EXPECT_EQ(0, memsc_cancel(calls[i]));
	AWAIT(count_servers() <= (variant->backend == MEMSC_BACKEND_KMOD ? 3 : 0));
	EXPECT_EQ(0, ASYNC(nanosleep, milliseconds(1), NULL));
}

TEST_F(api, a_short_read_does_not_wait_for_the_low_water_mark)
{
	struct sockaddr_in address;
	int listener = make_listener(&address, 1), client = MUST(socket(AF_INET, SOCK_STREAM, 0));
	char text[5];

	MUST(connect(client, (struct sockaddr *)&address, sizeof(address)));
	put(MUST(accept(listener, NULL, NULL)), "hello");
	ASSERT_TRUE(is_readable(client, -1));
	MUST(setsockopt(client, SOL_SOCKET, SO_RCVLOWAT, &(int){ 100 }, sizeof(int)));
	EXPECT_EQ(5, ASYNC(read, client, text, 5L));
}

TEST_F(api, a_small_write_that_fits_does_not_wait_for_the_pipe_to_poll_as_writable)
{
	static char block[100];

	while (poll(&(struct pollfd){ self->pipe.out, POLLOUT, 0 }, 1, 0))
		MUST(write(self->pipe.out, block, sizeof(block)));
	EXPECT_EQ(10, ASYNC(write, self->pipe.out, block, 10L));
	EXPECT_EQ(10, CALL(write, self->pipe.out, block, 10L));
}

TEST_F(api, a_bad_pointer_is_reported_although_the_file_is_not_ready)
{
	EXPECT_EQ(-EFAULT, ASYNC(readv, self->pipe.in, NULL, 1L));
	EXPECT_EQ(-EFAULT, ASYNC(recvmsg, make_sockets().in, NULL, 0));
}

TEST_F(api, a_forked_child_holds_no_copy_of_a_file_that_a_call_waits_for)
{
	static char block[1 << 16];
	memsc_idx call;
	pid_t child;

	MUST(write(self->pipe.out, block, fcntl(self->pipe.out, F_GETPIPE_SZ)));
	call = memsc_add_async(SYS_write, self->pipe.out, block, 4096L);
	EXPECT_EQ(0, ASYNC(nanosleep, milliseconds(1), NULL));
	EXPECT_BLOCKED(call);
	child = MUST(fork());
	if (!child) {
		close(self->pipe.out);
		while (read(self->pipe.in, block, sizeof(block)) > 0)
			;
		_exit(0);
	}
	EXPECT_EQ(4096, memsc_retval(call));
	close(self->pipe.out);
	EXPECT_EQ(0, status_of(child));
}

TEST_F(api, waiting_reads_of_an_eventfd_hold_no_thread)
{
	int event = MUST(eventfd(0, EFD_SEMAPHORE));
	static uint64_t counts[300];

	ASSERT_EQ(0, memsc_reserve(302));
	for (int i = 0; i < 300; i++)
		MUST(memsc_add_async(SYS_read, event, &counts[i], 8L));
	EXPECT_EQ(0, ASYNC(nanosleep, milliseconds(1), NULL));
	EXPECT_LE(count_servers(), 8);
	EXPECT_EQ(8, ASYNC(write, event, &(uint64_t){ 300 }, 8L));
	memsc_wait_all();
	EXPECT_FALSE(is_readable(event, 0));
}

TEST_F(api, hundreds_of_calls_that_hold_a_thread_hold_up_no_other)
{
	MUST(mkfifo("fifo", 0600));
	ASSERT_EQ(0, memsc_reserve(301));
	for (int i = 0; i < 300; i++)
		MUST(memsc_add_async(SYS_openat, AT_FDCWD, "fifo", O_RDONLY));
	EXPECT_EQ(0, ASYNC(nanosleep, milliseconds(1), NULL));
	/* The module has bounced some, which the fixture does not expect. */
	memsc_unregister();
}

TEST_F(api, an_open_that_breaks_a_lease_holds_up_no_other)
{
	int holder = MUST(open("leased", O_RDONLY | O_CREAT, 0600));
	memsc_idx opening;
	long fd;

	signal(SIGIO, SIG_IGN);
	MUST(fcntl(holder, F_SETLEASE, F_RDLCK));
	opening = memsc_add_async(SYS_openat, AT_FDCWD, "leased", O_WRONLY);
	EXPECT_EQ(getppid(), ASYNC(getppid));
	EXPECT_BLOCKED(opening);
	close(holder);
	EXPECT_GE(memsc_retval(opening), 0);
	fd = ASYNC(openat, AT_FDCWD, "leased", O_WRONLY | O_APPEND);
	EXPECT_EQ(O_APPEND, fcntl(fd, F_GETFL) & (O_APPEND | O_NONBLOCK));
}

TEST_F(api, a_close_that_lingers_holds_up_no_other)
{
	static char block[1 << 16];
	const struct linger linger = { 1, 3600 };
	struct sockaddr_in address;
	int listener = make_listener(&address, 1), client = MUST(socket(AF_INET, SOCK_STREAM, 0));
	memsc_idx closing;

	MUST(connect(client, (struct sockaddr *)&address, sizeof(address)));
	while (send(client, block, sizeof(block), MSG_DONTWAIT) > 0)
		;
	MUST(setsockopt(client, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
	closing = memsc_add_async(SYS_close, client);
	EXPECT_EQ(getppid(), ASYNC(getppid));
	close(listener);
	EXPECT_EQ(0, memsc_retval(closing));
}

/* The owner reads with plain traps, so the writes must go on without it. */
TEST_F(api, large_writes_of_each_kind_go_on_while_their_owner_is_away)
{
	enum {
		SIZE = 1 << 19
	};
	static char sent[SIZE], received[SIZE];
	struct iovec parts[] = {
		{ sent, 1 }, { sent + 1, 0 }, { sent + 1, SIZE - 9 }, { sent + SIZE - 8, 8 }
	};
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = 4 };
	struct channel sockets = make_sockets(), fifo;
	int file = make_file("file", "");

	for (int i = 0; i < SIZE; i++)
		sent[i] = (char)(i % 251);
	MUST(pwrite(file, sent, SIZE, 0));
	MUST(mkfifo("fifo", 0600));
	fifo.in = MUST(open("fifo", O_RDWR));
	fifo.out = MUST(open("fifo", O_WRONLY));
	const struct {
		int sysno;
		struct channel channel;
		long args[3];
	} writes[] = {
		{ SYS_write, self->pipe, { (long)sent, SIZE } },
		{ SYS_write, fifo, { (long)sent, SIZE } },
		{ SYS_writev, self->pipe, { (long)parts, 4 } },
		{ SYS_writev, sockets, { (long)parts, 4 } },
		{ SYS_sendto, sockets, { (long)sent, SIZE } },
		{ SYS_sendmsg, sockets, { (long)&message } },
		{ SYS_sendfile, sockets, { file, 0, SIZE } },
	};
	for (size_t i = 0; i < ARRAY_SIZE(writes); i++) {
		const long *args = writes[i].args;
		memsc_idx call = memsc_add_async(writes[i].sysno, writes[i].channel.out, args[0],
						 args[1], args[2], 0L, 0L);

		while (!bytes_in(writes[i].channel.in))
			EXPECT_BLOCKED(call);
		for (long got = 0; got < SIZE;)
			got += MUST(read(writes[i].channel.in, received + got, SIZE - got));
		EXPECT_EQ(SIZE, memsc_retval(call));
		EXPECT_EQ(0, memcmp(sent, received, SIZE));
	}
}

TEST_HARNESS_MAIN
