// SPDX-License-Identifier: MIT
/* The core: ordered calls, handles and waits. */
#include <sys/time.h>
#include <sys/uio.h>

#include "conformance.h"

TEST_F(api, a_call_gives_its_raw_result_and_leaves_errno_alone)
{
	errno = EDOM;
	EXPECT_EQ(getppid(), CALL(getppid));
	EXPECT_EQ(-EBADF, CALL(close, -1));
	EXPECT_EQ(-EFAULT, CALL(uname, NULL));
	EXPECT_EQ(-ENOENT, CALL(openat, AT_FDCWD, "missing", O_RDONLY));
	EXPECT_EQ(EDOM, errno);
	EXPECT_EQ(4UL, counters().served + counters().trapped);
}

TEST_F(api, all_six_arguments_arrive)
{
	int from = make_file("from", "0123456789"), to = make_file("to", "");
	off_t from_offset = 3, to_offset = 1;

	EXPECT_EQ(-EINVAL, CALL(copy_file_range, from, &from_offset, to, &to_offset, 4L, 1));
	EXPECT_EQ(4, CALL(copy_file_range, from, &from_offset, to, &to_offset, 4L, 0));
	EXPECT_EQ(4, pread(to, self->buffer, 10, 1));
	EXPECT_STREQ("3456", self->buffer);
}

TEST_F(api, calls_run_once_each_in_the_order_posted)
{
	int fd = make_file("log", "");
	unsigned int numbers[2000], log[2001];
	memsc_idx calls[50];

	for (unsigned int i = 0; i < 2000; i += 50) {
		for (unsigned int j = 0; j < 50; j++) {
			numbers[i + j] = i + j;
			calls[j] = memsc_add(SYS_write, fd, &numbers[i + j], 4L);
		}
		/* Collecting out of order shuffles the slots. */
		for (unsigned int j = 0; j < 50; j++)
			ASSERT_EQ(4, memsc_retval(calls[(j * 7 + i / 50) % 50]));
	}
	ASSERT_EQ((long)sizeof(numbers), pread(fd, log, sizeof(log), 0));
	EXPECT_EQ(0, memcmp(numbers, log, sizeof(numbers)));
}

TEST_F(api, a_blocked_call_holds_up_the_next_but_not_its_owner)
{
	struct channel other = make_pipe();
	memsc_idx first = memsc_add(SYS_read, self->pipe.in, self->buffer, 8L);
	memsc_idx second = memsc_add(SYS_write, other.out, "x", 1L);

	EXPECT_BLOCKED(second);
	EXPECT_FALSE(memsc_ready(first));
	EXPECT_EQ(0, bytes_in(other.in));
	put(self->pipe.out, "abc");
	/* Only a bounced call needs its owner's attention. */
	if (!variant->bounces)
		EXPECT_TRUE(is_readable(other.in, -1));
	EXPECT_EQ(1, memsc_retval(second));
	EXPECT_TRUE(memsc_ready(first));
	EXPECT_EQ(3, memsc_retval(first));
}

TEST_F(api, a_full_ring_refuses_and_overwrites_nothing)
{
	int fd = make_file("file", "");
	memsc_idx calls[MEMSC_DEFAULT_CALLS];

	for (long i = 0; i < MEMSC_DEFAULT_CALLS; i++)
		calls[i] = MUST(memsc_add(SYS_lseek, fd, i, SEEK_SET));
	EXPECT_EQ(-EAGAIN, memsc_add(SYS_getppid));
	memsc_wait_all();
	EXPECT_EQ(-EAGAIN, memsc_add_async(SYS_getppid));
	EXPECT_EQ(20, memsc_retval(calls[20]));
	EXPECT_EQ(getppid(), CALL(getppid));
	for (int i = 0; i < MEMSC_DEFAULT_CALLS; i++)
		EXPECT_EQ(i == 20 ? -ESTALE : i, memsc_retval(calls[i]));
}

TEST_F(api, reserve_makes_room_while_calls_are_in_flight)
{
	memsc_idx blocked = memsc_add(SYS_read, self->pipe.in, self->buffer, 8L);
	struct memsc_completion done[100];
	int posted = 1, reaped = 0, count;

	EXPECT_EQ(-EINVAL, memsc_reserve(MEMSC_MAX_CALLS + 1));
	EXPECT_EQ(0, memsc_reserve(5000));
	EXPECT_EQ(0, memsc_reserve(1));
	while (memsc_add(SYS_getppid) >= 0)
		posted++;
	EXPECT_EQ(5000, posted);
	put(self->pipe.out, "a");
	EXPECT_EQ(1, memsc_retval(blocked));
	for (; (count = memsc_reap(done, 100, MEMSC_FOREVER)); reaped += count)
		ASSERT_EQ(getppid(), done[count - 1].result);
	EXPECT_EQ(4999, reaped);
}

TEST_F(api, bad_handles_are_ready_at_once_with_an_error)
{
	memsc_idx stale = memsc_add(SYS_getppid), live;
	const memsc_idx bad[] = { stale, 0, 1, 63, 65535, stale + 1, INT64_MAX, INT64_MIN, -4096 };

	memsc_retval(stale);
	/* The slots are used again, and one is busy. */
	for (int i = 0; i < 5; i++)
		CALL(getppid);
	live = memsc_add(SYS_read, self->pipe.in, self->buffer, 8L);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		EXPECT_TRUE(memsc_ready(bad[i]));
		EXPECT_EQ(0, memsc_wait_for(bad[i], MEMSC_FOREVER));
		EXPECT_EQ(-ESTALE, memsc_retval(bad[i]));
		EXPECT_EQ(-ESTALE, memsc_cancel(bad[i]));
		EXPECT_EQ(-ESTALE, memsc_set_user(bad[i], 1));
	}
	EXPECT_EQ(-EAGAIN, memsc_retval(-EAGAIN));
	put(self->pipe.out, "a");
	EXPECT_EQ(1, memsc_retval(live));
}

TEST_F(api, a_handle_is_never_given_twice)
{
	memsc_idx first = memsc_add(SYS_getppid), last = first;

	memsc_retval(first);
	for (int i = 0; i < 4200; i++) {
		memsc_idx call = memsc_add(SYS_getppid);

		ASSERT_GT(call >> 16, last >> 16);
		ASSERT_EQ(-ESTALE, memsc_retval(first));
		ASSERT_EQ(0, memsc_cancel(call));
		memsc_retval(last = call);
	}
}

TEST_F(api, calls_that_no_other_thread_can_make_are_refused)
{
	const int never[] = { SYS_exit_group,	  SYS_clone,  SYS_execve,
			      SYS_gettid,	  SYS_tgkill, SYS_setuid,
			      SYS_rt_sigprocmask, -1,	      500,
			      65536 + SYS_getpid };

	for (size_t i = 0; i < ARRAY_SIZE(never); i++) {
		EXPECT_EQ(-EOPNOTSUPP, memsc_add(never[i], 0));
		EXPECT_EQ(-EOPNOTSUPP, memsc_add_async(never[i], 0));
	}
	EXPECT_EQ(-EOPNOTSUPP, memsc_add(SYS_ioctl, self->pipe.in, TIOCGPGRP, self->buffer));
	EXPECT_EQ(-EOPNOTSUPP, memsc_add(SYS_fcntl, self->pipe.in, F_SETOWN, 0));
	EXPECT_EQ(0UL, counters().served + counters().trapped);
}

TEST_F(api, waits_with_nothing_pending_return)
{
	struct memsc_completion done;

	for (int i = 0; i < 2; i++) {
		memsc_wait_all();
		memsc_wait_any();
		EXPECT_EQ(0, memsc_wait_all_for(HOUR));
		EXPECT_EQ(0, memsc_wait_any_for(HOUR));
		EXPECT_EQ(0, memsc_reap(&done, 1, MEMSC_FOREVER));
		memsc_unregister();
	}
}

TEST_F(api, wait_any_needs_one_call_and_wait_all_every_one)
{
	memsc_idx quick = memsc_add(SYS_getppid);
	memsc_idx slow = memsc_add(SYS_read, self->pipe.in, self->buffer, 8L);
	int64_t start;

	memsc_wait_any();
	EXPECT_TRUE(memsc_ready(quick));
	EXPECT_EQ(0, memsc_wait_any_for(0));
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_all_for(0));
	memsc_retval(quick);
	start = now();
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_any_for(20 * MS));
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_all_for(20 * MS));
	EXPECT_GE(now() - start, 40 * MS);
	put(self->pipe.out, "a");
	EXPECT_EQ(0, memsc_wait_all_for(INT64_MAX));
	EXPECT_TRUE(memsc_ready(slow));
}

TEST_F(api, a_long_wait_sleeps)
{
	memsc_idx call = memsc_add(SYS_read, self->pipe.in, self->buffer, 8L);

	while (!counters().sleeps)
		EXPECT_BLOCKED(call);
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_for(call, 100 * MS));
	EXPECT_LT(counters().sleeps, 10UL);
}

TEST_F(api, no_call_is_lost_as_the_server_falls_asleep)
{
	for (int i = 0; i < 150; i++) {
		usleep(i * i / 4);
		ASSERT_EQ(getppid(), i % 2 ? CALL(getppid) : ASYNC(getppid));
	}
}

static volatile sig_atomic_t handled, handler_tid, feed;

static void on_signal(int signal)
{
	handler_tid = gettid();
	if (++handled == 3 && signal == SIGALRM)
		put(feed, "late");
}

#ifndef __SANITIZE_THREAD__
/* ThreadSanitizer holds a handler back until its thread calls into libc. */
TEST_F(api, a_wait_goes_on_after_handlers_have_run)
{
	const struct sigaction action = { .sa_handler = on_signal };
	const struct itimerval often = { { 0, 5000 }, { 0, 5000 } }, never = { 0 };

	/* A pending signal can make the start of a worker fail, and the call bounce. */
	EXPECT_EQ(getppid(), CALL(getppid));
	feed = self->pipe.out;
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	EXPECT_EQ(4, CALL(read, self->pipe.in, self->buffer, 8L));
	setitimer(ITIMER_REAL, &never, NULL);
	EXPECT_EQ(gettid(), handler_tid);
}
#endif

TEST_F(api, sigpipe_and_sigxfsz_reach_the_owner_before_the_result)
{
	const struct rlimit tiny = { 1 << 20, RLIM_INFINITY };
	int fd = make_file("file", "");

	signal(SIGPIPE, on_signal);
	signal(SIGXFSZ, on_signal);
	close(self->pipe.in);
	EXPECT_EQ(-EPIPE, CALL(write, self->pipe.out, "x", 1L));
	EXPECT_EQ(1, handled);
	EXPECT_EQ(-EPIPE, ASYNC(write, self->pipe.out, "x", 1L));
	EXPECT_EQ(2, handled);
	EXPECT_EQ(gettid(), handler_tid);
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &tiny));
	EXPECT_EQ(-EFBIG, CALL(pwrite64, fd, "x", 1L, 2L << 20));
	EXPECT_EQ(3, handled);
}

TEST_F(api, so_do_they_when_a_transfer_has_moved_some_bytes)
{
	static char bytes[1 << 20];
	const struct iovec vector = { bytes, sizeof(bytes) };
	const struct rlimit tiny = { sizeof(bytes), RLIM_INFINITY };
	int from = make_file("from", "abcd"), to = make_file("to", "");
	memsc_idx call;

	signal(SIGPIPE, on_signal);
	signal(SIGXFSZ, on_signal);
	call = memsc_add(SYS_writev, self->pipe.out, &vector, 1L);
	while (!bytes_in(self->pipe.in))
		EXPECT_BLOCKED(call);
	close(self->pipe.in);
	EXPECT_GT(memsc_retval(call), 0);
	EXPECT_EQ(1, handled);

	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &tiny));
	MUST(lseek(to, sizeof(bytes) - 2, SEEK_SET));
	EXPECT_EQ(2, ASYNC(sendfile, to, from, NULL, 4L));
	EXPECT_EQ(2, handled);
}

TEST_HARNESS_MAIN
