// SPDX-License-Identifier: MIT
/* Calls that come too seldom to be worth a worker. */
#include "filter.h"
#include "support.h"

#define PAGE 4096L

FIXTURE(sparse)
{
	struct channel sockets;
	char buffer[4 * PAGE];
};

FIXTURE_VARIANT(sparse)
{
	memsc_idx (*add)(int sysno, ...);
};

/* clang-format off */
FIXTURE_VARIANT_ADD(sparse, ordered) { memsc_add };
FIXTURE_VARIANT_ADD(sparse, unordered) { memsc_add_async };
/* clang-format on */

/* Whether any worker of the process is running. */
static bool workers_run(void)
{
	DIR *tasks = opendir("/proc/self/task");
	struct dirent *task;
	bool running = false;

	while ((task = readdir(tasks))) {
		char path[300], line[64] = "";
		int fd;

		snprintf(path, sizeof(path), "%s/stat", task->d_name);
		fd = openat(dirfd(tasks), path, O_RDONLY);
		running |= read(fd, line, sizeof(line) - 1) > 0 && strstr(line, "(memsc-wrk") &&
			   strstr(line, ") R");
		close(fd);
	}
	closedir(tasks);
	return running;
}

static void be_quiet(void)
{
	usleep(1000);
	AWAIT(!workers_run());
}

/* Makes lone calls until the owner takes over, and leaves it ready to make the next one too. */
static void thin_out(void)
{
	uint64_t trapped = counters().trapped;

	do {
		be_quiet();
		MUST(CALL(getppid));
	} while (counters().trapped == trapped);
	be_quiet();
}

#define LONE(name, ...) (be_quiet(), memsc_retval(variant->add(SYS_##name, ##__VA_ARGS__)))

FIXTURE_SETUP(sparse)
{
	pin_to(0);
	self->sockets = make_sockets();
	ASSERT_EQ(MEMSC_BACKEND_KMOD, memsc_get_backend());
	thin_out();
}

FIXTURE_TEARDOWN(sparse)
{
	memsc_unregister();
}

TEST_F(sparse, the_owner_makes_short_calls_without_waking_a_worker)
{
	struct memsc_counters before = counters();
	int zero = MUST(open("/dev/zero", O_RDWR));

	EXPECT_EQ(3, LONE(write, self->sockets.out, "one", 3L));
	EXPECT_EQ(3, LONE(sendto, self->sockets.out, "two", 3L, MSG_NOSIGNAL, NULL, 0));
	EXPECT_EQ(6, read(self->sockets.in, self->buffer, 7));
	EXPECT_STREQ("onetwo", self->buffer);
	EXPECT_EQ(2, LONE(pread64, zero, self->buffer, 2L, 0L));
	EXPECT_EQ(0, memcmp(self->buffer, "\0\0etwo", 6));
	EXPECT_EQ(-EFAULT, LONE(write, self->sockets.out, NULL, 3L));
	EXPECT_EQ(3, LONE(write, zero, "one", 3L));
	EXPECT_EQ(before.trapped + 5, counters().trapped);
	EXPECT_EQ(before.doorbells, counters().doorbells);
}

TEST_F(sparse, other_calls_still_go_to_a_worker)
{
	struct memsc_counters before = counters();
	int file = MUST(open("/tmp", O_TMPFILE | O_RDWR, 0600));

	EXPECT_EQ(3, LONE(write, file, "one", 3L));
	EXPECT_EQ(0, LONE(fsync, file));
	EXPECT_EQ(-EINVAL, LONE(pread64, file, self->buffer, 3L, -1L));
	EXPECT_EQ(-EBADF, LONE(write, -1, "one", 3L));
	EXPECT_EQ(before.served + 4, counters().served);
}

TEST_F(sparse, a_burst_goes_back_to_the_workers)
{
	uint64_t trapped;

	/* A call counts as lone if the thread has lost its CPU just before it. */
	do {
		thin_out();
		trapped = counters().trapped;
		for (int i = 0; i < 50; i++)
			MUST(memsc_retval(variant->add(SYS_getppid)));
	} while (counters().trapped - trapped != 1);
}

TEST_F(sparse, a_write_that_would_block_waits_on_a_worker)
{
	memsc_idx call;

	while (send(self->sockets.out, self->buffer, PAGE, MSG_DONTWAIT) > 0)
		;
	call = variant->add(SYS_write, self->sockets.out, "x", 1L);
	EXPECT_BLOCKED(call);
	while (!memsc_ready(call))
		recv(self->sockets.in, self->buffer, PAGE, MSG_DONTWAIT);
	EXPECT_EQ(1, memsc_retval(call));
}

/* Posts a write of which only the first part fits. */
static memsc_idx begin_write(memsc_idx (*add)(int, ...), struct channel sockets, char *data,
			     long size)
{
	int room = 1;

	MUST(setsockopt(sockets.out, SOL_SOCKET, SO_SNDBUF, &room, sizeof(room)));
	for (long i = 0; i < size; i++)
		data[i] = (char)(i % 251);
	return add(SYS_write, sockets.out, data, size);
}

TEST_F(sparse, a_worker_makes_a_write_that_does_not_fit)
{
	const long size = sizeof(self->buffer);
	memsc_idx call = begin_write(variant->add, self->sockets, self->buffer, size);
	static char got[sizeof(self->buffer)];

	EXPECT_EQ(size, recv(self->sockets.in, got, size, MSG_WAITALL));
	EXPECT_EQ(size, memsc_retval(call));
	EXPECT_EQ(0, memcmp(got, self->buffer, size));
	EXPECT_EQ(0, bytes_in(self->sockets.in));
}

TEST_F(sparse, a_write_that_is_cancelled_part_way_gives_its_count)
{
	memsc_idx call =
		begin_write(variant->add, self->sockets, self->buffer, sizeof(self->buffer));

	AWAIT(bytes_in(self->sockets.in));
	ASSERT_EQ(0, memsc_cancel(call));
	EXPECT_EQ(bytes_in(self->sockets.in), memsc_retval(call));
}

TEST_F(sparse, a_write_whose_peer_closes_part_way_gives_its_count_and_no_signal)
{
	memsc_idx call =
		begin_write(variant->add, self->sockets, self->buffer, sizeof(self->buffer));

	AWAIT(bytes_in(self->sockets.in));
	EXPECT_BLOCKED(call);
	shutdown(self->sockets.in, SHUT_RD);
	EXPECT_LT(0, memsc_retval(call));
}

TEST_F(sparse, ordered_calls_are_reaped_in_their_order)
{
	memsc_idx first = memsc_add(SYS_getpgid, 0), second;
	struct memsc_completion reaped[2];

	be_quiet();
	second = memsc_add(SYS_getppid);
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(1, memsc_reap(&reaped[i], 1, -1));
	EXPECT_EQ(first, reaped[0].idx);
	EXPECT_EQ(second, reaped[1].idx);
}

TEST_F(sparse, no_call_overtakes_an_ordered_one)
{
	memsc_idx blocked = memsc_add(SYS_read, make_pipe().in, self->buffer, 1L);

	EXPECT_BLOCKED(blocked);
	be_quiet();
	EXPECT_BLOCKED(memsc_add(SYS_write, self->sockets.out, "x", 1L));
	EXPECT_EQ(0, bytes_in(self->sockets.in));
}

TEST_F(sparse, a_filter_sees_no_call_that_it_would_refuse)
{
	filter_call(SYS_sendto, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
	EXPECT_EQ(1, LONE(write, self->sockets.out, "x", 1L));
}

TEST_F(sparse, a_filter_still_refuses_the_call_itself)
{
	struct channel sockets = self->sockets;
	pid_t child = fork();

	if (!child) {
		thin_out();
		filter_call(SYS_write, SECCOMP_RET_ERRNO | EDOM, SECCOMP_RET_ALLOW);
		_exit(LONE(write, sockets.out, "x", 1L) != -EDOM);
	}
	EXPECT_EQ(0, status_of(child));
}

TEST_F(sparse, a_backend_that_was_named_gets_every_call)
{
	memsc_unregister();
	setenv("MEMSC_BACKEND", "kmod", 1);
	for (int i = 0; i < 20; i++)
		EXPECT_EQ(getppid(), LONE(getppid));
	EXPECT_EQ(20UL, counters().served);
}

TEST_F(sparse, the_owner_does_not_spin_for_a_blocked_call)
{
	memsc_idx call;
	uint64_t sleeps;

	set_parameter("spin_us", "1000000");
	call = variant->add(SYS_read, self->sockets.in, self->buffer, 1L);
	be_quiet();
	sleeps = counters().sleeps;
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_for(call, 10 * MS));
	set_parameter("spin_us", "200");
	EXPECT_LT(sleeps, counters().sleeps);
}

TEST_HARNESS_MAIN
