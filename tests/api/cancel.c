// SPDX-License-Identifier: MIT
/* Cancellation and deadlines. */
#include <sys/file.h>

#include "conformance.h"

static const struct timespec hour = { 3600, 0 };

static long cancel_and_collect(memsc_idx call)
{
	if (memsc_cancel(call) || !memsc_ready(call))
		errx(1, "a cancelled call is not ready");
	return memsc_retval(call);
}

TEST_F(api, a_cancelled_read_takes_no_byte)
{
	for (int ordered = 0; ordered < 2; ordered++) {
		memsc_idx call = ordered ?
					 memsc_add(SYS_read, self->pipe.in, self->buffer, 8L) :
					 memsc_add_async(SYS_read, self->pipe.in, self->buffer, 8L);

		EXPECT_BLOCKED(call);
		EXPECT_EQ(-ECANCELED, cancel_and_collect(call));
		put(self->pipe.out, "abc");
		EXPECT_EQ(3, CALL(read, self->pipe.in, self->buffer + 8, 8L));
		EXPECT_EQ(0, self->buffer[0]);
	}
}

TEST_F(api, calls_that_hold_a_worker_can_be_cancelled)
{
	int locked = make_file("lock", ""), again = make_file("lock", "");
	memsc_idx calls[4];

	MUST(flock(locked, LOCK_EX));
	MUST(mkfifo("fifo", 0600));
	calls[0] = memsc_add_async(SYS_nanosleep, &hour, NULL);
	calls[1] = memsc_add_async(SYS_flock, again, LOCK_EX);
	calls[2] = memsc_add_async(SYS_openat, AT_FDCWD, "fifo", O_RDONLY);
#ifdef SYS_poll
	calls[3] = memsc_add(SYS_poll, NULL, 0L, -1);
#else
	calls[3] = memsc_add(SYS_nanosleep, &hour, NULL);
#endif
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_any_for(20 * MS));
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(-ECANCELED, cancel_and_collect(calls[i]));
	EXPECT_EQ(-1, open("fifo", O_WRONLY | O_NONBLOCK));
	MUST(flock(locked, LOCK_UN));
	EXPECT_EQ(0, flock(locked, LOCK_EX | LOCK_NB));
}

TEST_F(api, a_call_that_has_ended_keeps_its_result)
{
	memsc_idx call = memsc_add_async(SYS_write, self->pipe.out, "abc", 3L);

	memsc_wait_all();
	EXPECT_EQ(0, memsc_cancel(call));
	EXPECT_EQ(3, cancel_and_collect(call));
}

TEST_F(api, a_write_that_is_cancelled_halfway_gives_its_count)
{
	static char bytes[1 << 20];
	memsc_idx call = memsc_add_async(SYS_write, self->pipe.out, bytes, sizeof(bytes));
	long result;

	while (!bytes_in(self->pipe.in))
		EXPECT_BLOCKED(call);
	result = cancel_and_collect(call);
	EXPECT_EQ(bytes_in(self->pipe.in), result);
}

TEST_F(api, calls_behind_a_blocked_one_are_cancelled_at_once_and_never_run)
{
	struct channel other = make_pipe();
	memsc_idx blocked = memsc_add(SYS_read, self->pipe.in, self->buffer, 8L), last;

	EXPECT_BLOCKED(blocked);
	/* Far more than the ring has slots for. */
	for (int i = 0; i < 400; i++)
		ASSERT_EQ(-ECANCELED, cancel_and_collect(memsc_add(SYS_write, other.out, "x", 1L)));
	last = memsc_add(SYS_write, other.out, "last", 4L);
	EXPECT_BLOCKED(last);
	put(self->pipe.out, "a");
	EXPECT_EQ(4, memsc_retval(last));
	EXPECT_EQ(1, memsc_retval(blocked));
	EXPECT_EQ(4, bytes_in(other.in));
}

TEST_F(api, the_stream_goes_on_after_a_cancel_and_the_next_call_is_not_interrupted)
{
	const struct timespec brief = { 0, 2 * MS };

	for (int i = 0; i < 20; i++) {
		memsc_idx first = memsc_add(SYS_read, self->pipe.in, self->buffer, 8L);
		memsc_idx second = memsc_add(SYS_nanosleep, &brief, NULL);

		memsc_wait_for(first, i * 50000);
		ASSERT_EQ(-ECANCELED, cancel_and_collect(first));
		ASSERT_EQ(0, memsc_retval(second));
	}
}

enum {
	RACE_BYTES = 300,
	RACE_KINDS = 3 * 7 /* of call, and of delay */
};

static void *trickle(void *fd)
{
	for (int i = 0; i < RACE_BYTES; i++) {
		unsigned char byte = i;

		MUST(write((long)fd, &byte, 1));
		usleep(i % 5 * 100);
	}
	return NULL;
}

TEST_F(api, no_byte_is_lost_when_cancels_and_deadlines_race_with_data)
{
	int received = 0, misses = 0;
	int64_t step = 40000;
	pthread_t writer;

	pthread_create(&writer, NULL, trickle, (void *)(long)self->pipe.out);
	for (long i = 0; received < RACE_BYTES; i++) {
		unsigned char byte = ~received;
		int64_t delay = i % 7 * step;
		memsc_idx call;
		long result;

		if (i % 3 == 2) {
			result = memsc_retval(
				memsc_add_timed(delay, SYS_read, self->pipe.in, &byte, 1L));
		} else {
			call = i % 3 ? memsc_add(SYS_read, self->pipe.in, &byte, 1L) :
				       memsc_add_async(SYS_read, self->pipe.in, &byte, 1L);
			memsc_wait_for(call, delay);
			result = cancel_and_collect(call);
		}
		if (result == 1) {
			ASSERT_EQ(received++ % 256, byte);
		} else {
			ASSERT_EQ(i % 3 == 2 ? -ETIME : -ECANCELED, result);
		}
		/* On a slow machine, every call would be stopped before a worker came to it. */
		misses = result == 1 ? 0 : misses + 1;
		if (misses && misses % RACE_KINDS == 0)
			step *= 2;
	}
	pthread_join(writer, NULL);
}

TEST_F(api, no_connection_is_lost_when_a_cancel_races_with_it)
{
	struct sockaddr_in address;
	int listener = make_listener(&address, 1);

	for (int i = 0; i < 30; i++) {
		memsc_idx call = memsc_add_async(SYS_accept, listener, NULL, NULL);
		int client = MUST(socket(AF_INET, SOCK_STREAM, 0));
		long server;

		memsc_wait_for(call, i % 3 * 300000);
		MUST(connect(client, (struct sockaddr *)&address, sizeof(address)));
		server = cancel_and_collect(call);
		if (server == -ECANCELED)
			server = accept(listener, NULL, NULL);
		put(client, "x");
		ASSERT_EQ(1, read(server, self->buffer, 8));
		close(server);
		close(client);
	}
}

TEST_F(api, a_cancelled_connect_leaves_the_socket_unconnected)
{
	struct sockaddr_in address, other;
	int first = MUST(socket(AF_INET, SOCK_STREAM, 0));
	int second = MUST(socket(AF_INET, SOCK_STREAM, 0));
	int listener = make_listener(&address, 0);
	memsc_idx call;

	/* With its queue full, the listener ignores the next client. */
	MUST(connect(first, (struct sockaddr *)&address, sizeof(address)));
	ASSERT_TRUE(is_readable(listener, -1));
	call = memsc_add_async(SYS_connect, second, &address, sizeof(address));
	EXPECT_BLOCKED(call);
	EXPECT_EQ(-ECANCELED, cancel_and_collect(call));
	listener = make_listener(&other, 1);
	EXPECT_EQ(0, connect(second, (struct sockaddr *)&other, sizeof(other)));
	EXPECT_GE(accept(listener, NULL, NULL), 0);
}

TEST_F(api, a_deadline_ends_a_call_and_no_sooner)
{
	int64_t start = now();
	memsc_idx reading = memsc_add_timed(20 * MS, SYS_read, self->pipe.in, self->buffer, 8L);
	memsc_idx sleeping = memsc_add_timed(30 * MS, SYS_nanosleep, &hour, NULL);

	EXPECT_EQ(-ETIME, memsc_retval(reading));
	EXPECT_GE(now() - start, 20 * MS);
	EXPECT_EQ(-ETIME, memsc_retval(sleeping));
	EXPECT_GE(now() - start, 30 * MS);
	EXPECT_EQ(-ETIME, memsc_retval(memsc_add_timed(0, SYS_nanosleep, &hour, NULL)));
}

TEST_F(api, a_call_that_beats_its_deadline_keeps_its_result)
{
	const int64_t timeouts[] = { HOUR, INT64_MAX, MEMSC_FOREVER };

	for (size_t i = 0; i < ARRAY_SIZE(timeouts); i++) {
		memsc_idx call =
			memsc_add_timed(timeouts[i], SYS_read, self->pipe.in, self->buffer, 8L);

		EXPECT_BLOCKED(call);
		put(self->pipe.out, "ab");
		EXPECT_EQ(2, memsc_retval(call));
	}
}

TEST_F(api, near_deadlines_expire_among_distant_ones)
{
	memsc_idx calls[60];

	for (int i = 0; i < 60; i++)
		calls[i] = memsc_add_timed((i % 3 ? HOUR : 0) + i * 37 % 60 * MS, SYS_read,
					   self->pipe.in, self->buffer, 1L);
	for (int i = 1; i < 60; i += 3)
		EXPECT_EQ(-ECANCELED, cancel_and_collect(calls[i]));
	for (int i = 0; i < 60; i += 3)
		EXPECT_EQ(-ETIME, memsc_retval(calls[i]));
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_any_for(0));
}

TEST_HARNESS_MAIN
