// SPDX-License-Identifier: MIT
/* What becomes of the descriptors that calls have made when their ring goes. */
#include "conformance.h"

static const struct timespec hour = { 3600, 0 };

/* Other descriptors for the same file. */
static int copies_of(int fd)
{
	struct stat status;

	MUST(fstat(fd, &status));
	return count_copies(&status) - 1;
}

static int count_descriptors(void)
{
	DIR *fds = opendir("/proc/self/fd");
	int count = 0;

	while (readdir(fds))
		count++;
	closedir(fds);
	return count;
}

static void *make_descriptors_and_exit(void *listener)
{
	struct memsc_ring *ring;

	MUST(memsc_add(SYS_openat, AT_FDCWD, "file", O_RDONLY));
	MUST(memsc_add_async(SYS_openat, AT_FDCWD, "file", O_RDONLY));
	MUST(memsc_add(SYS_dup, listener));
	MUST(memsc_add(SYS_fcntl, listener, F_DUPFD_CLOEXEC, 100));
	MUST(memsc_add_async(SYS_socket, AF_UNIX, SOCK_STREAM, 0));
	MUST(memsc_add_timed(HOUR, SYS_accept4, listener, NULL, NULL, 0));
	MUST(memsc_add(SYS_eventfd2, 0, 0));
	MUST(memsc_add(SYS_memfd_create, "orphan", 0));
	MUST(memsc_add(SYS_epoll_create1, 0));
	MUST(memsc_add(SYS_inotify_init1, 0));
	MUST(memsc_add(SYS_timerfd_create, CLOCK_MONOTONIC, 0));
	MUST(memsc_add(SYS_pidfd_open, getpid(), 0));
	memsc_wait_all();
	MUST(memsc_ring_create(&ring, 0, MEMSC_BACKEND_AUTO));
	MUST(memsc_ring_add(ring, SYS_openat, AT_FDCWD, "other", O_WRONLY | O_CREAT, 0600));
	MUST(memsc_ring_wait_all_for(ring, MEMSC_FOREVER));
	return ring;
}

TEST_F(api, a_threads_exit_closes_each_kind_of_descriptor_that_nobody_collected)
{
	struct sockaddr_in address;
	int listener = make_listener(&address, 1);
	int client = MUST(socket(AF_INET, SOCK_STREAM, 0)), before;
	struct memsc_ring *ring;

	make_file("file", "");
	MUST(connect(client, (struct sockaddr *)&address, sizeof(address)));
	before = count_descriptors();
	ring = in_thread(make_descriptors_and_exit, (void *)(long)listener);
	EXPECT_EQ(before, count_descriptors());
	EXPECT_EQ(0, access("other", F_OK));
	EXPECT_EQ(0, read(client, self->buffer, 1));
	EXPECT_EQ(0, memsc_ring_destroy(ring));
}

TEST_F(api, a_chain_of_one_clean_up_step_loses_its_own_descriptor_and_no_other)
{
	int file = make_file("file", "");
	const struct memsc_step step = { SYS_dup, MEMSC_STEP_CLEANUP, { file }, NULL };

	MUST(dup2(self->pipe.in, 0));
	MUST(memsc_add_chain(&step, 1, MEMSC_FOREVER));
	memsc_wait_all();
	EXPECT_EQ(1, copies_of(file));
	memsc_unregister();
	EXPECT_EQ(0, copies_of(file));
	EXPECT_EQ(0, fcntl(0, F_GETFD));
}

static void *open_and_exit(void *delay)
{
	for (int i = 0; i < 10; i++) {
		MUST(memsc_add(SYS_openat, AT_FDCWD, "file", O_RDONLY));
		MUST(memsc_add_async(SYS_openat, AT_FDCWD, "file", O_RDONLY));
	}
	memsc_wait_all_for((long)delay);
	return NULL;
}

TEST_F(api, no_descriptor_is_left_when_an_exit_races_with_the_calls)
{
	int file = make_file("file", "");

	for (long i = 0; i < 10; i++) {
		in_thread(open_and_exit, (void *)(i * 100000));
		ASSERT_EQ(0, copies_of(file));
	}
}

TEST_F(api, descriptors_that_the_program_knows_of_stay_open)
{
	int file = make_file("file", ""), ends[2];
	long stored = -1, collected = CALL(dup, file);
	const struct memsc_step step = { SYS_dup, 0, { file }, &stored };

	MUST(memsc_add_chain(&step, 1, MEMSC_FOREVER));
	MUST(memsc_add(SYS_dup3, file, 200, 0));
	MUST(memsc_add(SYS_pipe2, ends, 0));
	/* These results only look like descriptors. */
	MUST(memsc_add(SYS_lseek, file, (long)file, SEEK_SET));
	MUST(memsc_add(SYS_fcntl, file, F_GETFD));
	memsc_wait_all();
	memsc_unregister();
	EXPECT_EQ(3, copies_of(file));
	EXPECT_EQ(0, close(collected) | close(stored) | close(200));
	EXPECT_EQ(0, close(ends[0]) | close(ends[1]));
	EXPECT_GE(fcntl(STDIN_FILENO, F_GETFD), 0);
}

TEST_F(api, a_chain_that_is_cut_short_leaves_no_descriptor)
{
	int file = make_file("file", "");
	long unreported = -1;
	const struct memsc_step steps[] = {
		{ SYS_openat, 0, { AT_FDCWD, (long)"file", O_RDONLY }, &unreported },
		{ SYS_dup, MEMSC_STEP_REF(0), { 0 }, NULL },
		{ SYS_nanosleep, 0, { (long)&hour }, NULL },
		{ SYS_close, MEMSC_STEP_REF(0), { 1 }, NULL },
	};
	memsc_idx chain = MUST(memsc_add_chain(steps, 4, MEMSC_FOREVER));

	while (copies_of(file) < 2)
		EXPECT_BLOCKED(chain);
	memsc_unregister();
	EXPECT_EQ(0, copies_of(file));
	EXPECT_EQ(-1, unreported);
}

TEST_F(api, a_cancelled_chain_closes_once_what_it_cannot_report)
{
	int file = make_file("file", "");
	long reported = -1;
	const struct memsc_step steps[] = {
		{ SYS_fcntl, 0, { file, F_DUPFD, 200 }, NULL },
		{ SYS_dup, 0, { file }, &reported },
		{ SYS_nanosleep, 0, { (long)&hour }, NULL },
	};
	memsc_idx chain = MUST(memsc_add_chain(steps, 3, MEMSC_FOREVER));

	while (copies_of(file) < 2)
		EXPECT_BLOCKED(chain);
	EXPECT_EQ(0, memsc_cancel(chain));
	ASSERT_EQ(200, fcntl(self->pipe.in, F_DUPFD, 200));
	memsc_unregister();
	EXPECT_EQ(0, close(200) | close(reported));
	EXPECT_EQ(0, copies_of(file));
}

TEST_F(api, a_number_that_a_chain_has_closed_is_not_closed_again)
{
	int file = make_file("file", "");
	const struct memsc_step steps[] = {
		{ SYS_fcntl, 0, { file, F_DUPFD, 200 }, NULL },
		{ SYS_dup, MEMSC_STEP_REF(0), { 0 }, NULL },
		{ SYS_close, MEMSC_STEP_REF(0) | MEMSC_STEP_CLEANUP, { 0 }, NULL },
	};

	MUST(memsc_add_chain(steps, 3, MEMSC_FOREVER));
	memsc_wait_all();
	ASSERT_EQ(200, fcntl(self->pipe.in, F_DUPFD, 200));
	EXPECT_EQ(1, copies_of(file));
	memsc_unregister();
	EXPECT_EQ(0, copies_of(file));
	EXPECT_EQ(0, close(200));
}

TEST_F(api, a_forked_child_leaves_its_parents_uncollected_descriptors_open)
{
	int file = make_file("file", "");
	pid_t child;

	MUST(memsc_add(SYS_dup, file));
	memsc_wait_all();
	child = MUST(fork());
	if (!child) {
		memsc_unregister();
		_exit(copies_of(file) != 1);
	}
	EXPECT_EQ(0, status_of(child));
}

TEST_HARNESS_MAIN
