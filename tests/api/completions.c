// SPDX-License-Identifier: MIT
/* Reaping, and the completion descriptor. */
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "conformance.h"

TEST_F(api, reap_gives_each_call_once_with_its_user_value)
{
	struct memsc_completion done[7];
	int fd = make_file("file", ""), count, total = 0;
	memsc_idx calls[60];

	for (long i = 0; i < 60; i++) {
		calls[i] = i % 2 ? memsc_add(SYS_lseek, fd, i, SEEK_SET) :
				   memsc_add_async(SYS_lseek, fd, i, SEEK_SET);
		ASSERT_EQ(calls[i], memsc_set_user(calls[i], ~i));
	}
	for (; (count = memsc_reap(done, 7, MEMSC_FOREVER)); total += count) {
		ASSERT_LE(count, 7);
		for (int i = 0; i < count; i++) {
			ASSERT_LT(~done[i].user, 60UL);
			EXPECT_EQ((long)~done[i].user, done[i].result);
			EXPECT_EQ(calls[~done[i].user], done[i].idx);
			EXPECT_EQ(-ESTALE, memsc_retval(done[i].idx));
			calls[~done[i].user] = 0;
		}
	}
	EXPECT_EQ(60, total);
}

TEST_F(api, reap_passes_over_collected_calls_and_old_user_values)
{
	struct memsc_completion done[4];
	memsc_idx calls[3];

	for (int i = 0; i < 8; i++)
		memsc_retval(memsc_set_user(memsc_add(SYS_getppid), 99));
	for (int i = 0; i < 3; i++)
		calls[i] = memsc_add(SYS_getppid);
	memsc_wait_all();
	memsc_retval(calls[1]);
	ASSERT_EQ(2, memsc_reap(done, 4, 0));
	EXPECT_EQ(calls[0], done[0].idx);
	EXPECT_EQ(calls[2], done[1].idx);
	EXPECT_EQ(0UL, done[0].user | done[1].user);
}

TEST_F(api, reap_times_out_and_checks_its_arguments)
{
	struct memsc_completion done;
	int64_t start = now();

	memsc_add_async(SYS_read, self->pipe.in, self->buffer, 8L);
	EXPECT_EQ(0, memsc_reap(&done, 1, 0));
	EXPECT_EQ(0, memsc_reap(&done, 1, 20 * MS));
	EXPECT_GE(now() - start, 20 * MS);
	EXPECT_EQ(-EINVAL, memsc_reap(&done, 0, 0));
	EXPECT_EQ(-EINVAL, memsc_reap(NULL, 1, 0));
}

static int drain(void)
{
	struct memsc_completion done[3];
	int total = 0, count;

	while ((count = memsc_reap(done, 3, 0)))
		total += count;
	return total;
}

TEST_F(api, the_descriptor_is_readable_for_a_completion_and_then_quiet)
{
	int fd = memsc_fd(), reaped = 0;

	ASSERT_GE(fd, 0);
	EXPECT_EQ(fd, memsc_fd());
	EXPECT_FALSE(is_readable(fd, 0));
	memsc_add_async(SYS_read, self->pipe.in, self->buffer, 8L);
	while (is_readable(fd, 20))
		ASSERT_EQ(0, drain());
	put(self->pipe.out, "a");
	while (!reaped && is_readable(fd, -1))
		reaped = drain();
	EXPECT_EQ(1, reaped);
	while (is_readable(fd, 20))
		ASSERT_EQ(0, drain());
}

TEST_F(api, the_descriptor_reports_calls_that_were_ready_before_it_was_made)
{
	memsc_add(SYS_getppid);
	memsc_wait_all();
	EXPECT_TRUE(is_readable(memsc_fd(), 0));
	EXPECT_EQ(1, drain());
}

TEST_F(api, the_descriptor_reports_calls_that_other_functions_saw_end)
{
	int fd = memsc_fd();
	memsc_idx blocked = memsc_add(SYS_read, self->pipe.in, self->buffer, 8L);
	memsc_idx queued = memsc_add(SYS_getppid);

	EXPECT_BLOCKED(blocked);
	EXPECT_EQ(0, drain());
	EXPECT_EQ(0, memsc_cancel(queued));
	EXPECT_TRUE(is_readable(fd, -1));
	EXPECT_EQ(1, drain());

	memsc_wait_for(memsc_add_async(SYS_nanosleep, milliseconds(5), NULL), MEMSC_FOREVER);
	EXPECT_BLOCKED(blocked);
	EXPECT_TRUE(is_readable(fd, -1));
	EXPECT_EQ(1, drain());
}

TEST_F(api, an_edge_triggered_event_loop_misses_no_completion)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = MUST(epoll_create1(0)), posted = 0, reaped = 0;

	MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, memsc_fd(), &event));
	while (reaped < 600) {
		for (int i = reaped % 3; i >= 0 && posted < 600 && posted - reaped < 60; i--) {
			MUST(memsc_add_async(SYS_read, self->pipe.in, self->buffer, 1L));
			MUST(memsc_add(SYS_write, self->pipe.out, "x", 1L));
			posted += 2;
		}
		ASSERT_EQ(1, epoll_wait(epoll, &event, 1, -1));
		reaped += drain();
	}
	EXPECT_EQ(600, reaped);
}

TEST_F(api, one_reap_for_each_wake_up_misses_nothing_and_starves_no_timer)
{
	int timer = MUST(timerfd_create(CLOCK_MONOTONIC, 0)), reaped = 0, pending = 10;
	struct pollfd events[] = { { memsc_fd(), POLLIN, 0 }, { timer, POLLIN, 0 } };
	struct memsc_completion done[3];

	MUST(timerfd_settime(timer, 0, &(struct itimerspec){ .it_value = { 0, 20 * MS } }, NULL));
	for (int i = 0; i < pending; i++)
		MUST(memsc_add_async(SYS_getppid));
	while (pending) {
		MUST(poll(events, events[1].revents ? 1 : 2, -1));
		for (int count = MUST(memsc_reap(done, 3, 0)); count; count--, reaped++)
			if (events[1].revents)
				pending--;
			else
				MUST(memsc_add_async(SYS_getppid));
	}
	EXPECT_GE(reaped, 10);
}

TEST_F(api, the_descriptor_reports_a_connection_and_a_deadline)
{
	struct sockaddr_in address;
	int listener = make_listener(&address, 1), client = MUST(socket(AF_INET, SOCK_STREAM, 0));
	int fd = memsc_fd(), reaped = 0;

	memsc_add_timed(5 * MS, SYS_read, self->pipe.in, self->buffer, 8L);
	memsc_add_async(SYS_accept, listener, NULL, NULL);
	while (!reaped && is_readable(fd, -1))
		reaped = drain();
	MUST(connect(client, (struct sockaddr *)&address, sizeof(address)));
	while (reaped < 2 && is_readable(fd, -1))
		reaped += drain();
	while (is_readable(fd, 20))
		ASSERT_EQ(0, drain());
}

TEST_HARNESS_MAIN
