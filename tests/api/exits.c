// SPDX-License-Identifier: MIT
/* What becomes of ordered calls when their thread or their process ends. */
#include "conformance.h"
#include "posters.h"

TEST_F(api, a_threads_end_finishes_its_ordered_writes)
{
	long file = make_file("file", "");

	in_thread(post_writes, (void *)file);
	EXPECT_EQ(10 * WRITES, lseek(file, 0, SEEK_END));
}

#ifndef __SANITIZE_THREAD__
/* ThreadSanitizer does not let the child of a threaded process start threads. */

static long late_file;

static void post_late(void)
{
	post_writes((void *)late_file);
}

TEST_F(api, exit_finishes_ordered_writes_even_those_of_its_handlers)
{
	pid_t child;

	late_file = make_file("file", "");
	child = fork_quietly();
	if (!child) {
		atexit(post_late);
		post_late();
		exit(0);
	}
	EXPECT_EQ(0, status_of(child));
	EXPECT_EQ(20 * WRITES, lseek(late_file, 0, SEEK_END));
}

TEST_F(api, exit_waits_for_a_reader_that_is_behind)
{
	static char block[1 << 14];
	pid_t child = fork_quietly();
	long total = 0;

	if (!child) {
		for (int i = 0; i < WRITES; i++)
			MUST(memsc_add(SYS_write, self->pipe.out, block, sizeof(block)));
		exit(0);
	}
	close(self->pipe.out);
	for (long got; (got = MUST(read(self->pipe.in, block, sizeof(block))));)
		total += got;
	EXPECT_EQ(WRITES * (long)sizeof(block), total);
	EXPECT_EQ(0, status_of(child));
}

TEST_F(api, exit_waits_for_a_pager_on_standard_output)
{
	static char block[1 << 18];
	pid_t child = fork_quietly();
	long total = 0;

	if (!child) {
		MUST(dup2(self->pipe.out, STDOUT_FILENO));
		MUST(memsc_add(SYS_write, STDOUT_FILENO, block, sizeof(block)));
		exit(0);
	}
	close(self->pipe.out);
	is_readable(self->pipe.in, -1);
	/* Longer than any other peer is given. The pipe hangs up if the child exits. */
	EXPECT_EQ(0, poll(&(struct pollfd){ .fd = self->pipe.in }, 1, 1500));
	for (long got; (got = MUST(read(self->pipe.in, block, sizeof(block))));)
		total += got;
	EXPECT_EQ((long)sizeof(block), total);
	EXPECT_EQ(0, status_of(child));
}

TEST_F(api, exit_waits_for_a_reply_that_a_later_call_needs)
{
	struct channel requests = make_pipe();
	int file = make_file("file", "");
	pid_t child = fork_quietly();

	if (!child) {
		MUST(memsc_add(SYS_write, requests.out, "?", 1L));
		MUST(memsc_add(SYS_read, self->pipe.in, self->buffer, 5L));
		MUST(memsc_add(SYS_write, file, self->buffer, 5L));
		exit(0);
	}
	close(requests.out);
	MUST(read(requests.in, self->buffer, 1));
	EXPECT_FALSE(is_readable(requests.in, 50));
	put(self->pipe.out, "reply");
	EXPECT_EQ(0, status_of(child));
	EXPECT_EQ(5, pread(file, self->buffer, 6, 0));
	EXPECT_STREQ("reply", self->buffer);
}

TEST_F(api, exit_gives_up_on_a_peer_that_never_comes)
{
	static char block[1 << 20];
	int file = make_file("file", "");

	for (int writes = 0; writes < 2; writes++) {
		pid_t child = fork_quietly();

		if (!child) {
			MUST(memsc_add(SYS_write, file, "a", 1L));
			MUST(memsc_add(writes ? SYS_write : SYS_read,
				       writes ? self->pipe.out : self->pipe.in, block,
				       sizeof(block)));
			MUST(memsc_add(SYS_write, file, "never", 5L));
			exit(0);
		}
		EXPECT_EQ(0, status_of(child));
	}
	EXPECT_EQ(2, lseek(file, 0, SEEK_END));
}

/* Returns the status of a process that calls @leave once @poster has posted. */
static int exit_beside(struct poster poster, void (*leave)(int status))
{
	pid_t child = fork_quietly();

	if (!child) {
		start_poster(&poster);
		leave(0);
	}
	return status_of(child);
}

static void wait_for_all(void)
{
	memsc_wait_all();
	pause();
}

static void keep_posting(void)
{
	static memsc_idx last;
	memsc_idx next = memsc_add(SYS_getppid);

	memsc_retval(last);
	last = next;
}

TEST_F(api, exit_finishes_the_ordered_writes_of_other_threads)
{
	void (*const behaviours[])(void) = { wait_for_all, keep_posting, stay_away, look_briefly };

	for (size_t i = 0; i < ARRAY_SIZE(behaviours); i++) {
		long file = make_file("file", "");

		EXPECT_EQ(0, exit_beside((struct poster){ post_writes, behaviours[i], file, { 0 } },
					 exit));
		EXPECT_EQ(10 * WRITES, lseek(file, 0, SEEK_END));
	}
}

static void *post_write_behind_sleep(void *fd)
{
	static const struct timespec hour = { 3600, 0 };

	MUST(memsc_add(SYS_nanosleep, &hour, NULL));
	MUST(memsc_add(SYS_write, fd, "never", 5L));
	return NULL;
}

TEST_F(api, exit_gives_up_on_another_threads_endless_call)
{
	long file = make_file("file", "");
	struct poster poster = { post_write_behind_sleep, wait_for_all, file, { 0 } };
	int64_t start = now();

	EXPECT_EQ(0, exit_beside(poster, exit));
	EXPECT_GE(now() - start, 1000 * MS);
	EXPECT_EQ(0, lseek(file, 0, SEEK_END));
}

static void *post_large_write(void *fd)
{
	static char block[1 << 18];

	MUST(memsc_add(SYS_write, fd, block, sizeof(block)));
	post_writes(fd);
	MUST(memsc_prepare_async(SYS_getppid));
	return NULL;
}

static bool exiting;

static void *read_with_new_ring(void *fd)
{
	char block[4096];

	AWAIT(__atomic_load_n(&exiting, __ATOMIC_RELAXED));
	for (;;) {
		MUST(read((long)fd, block, sizeof(block)));
		MUST(memsc_register());
		memsc_unregister();
	}
	return NULL;
}

static void note_exit(void)
{
	__atomic_store_n(&exiting, true, __ATOMIC_RELAXED);
}

TEST_F(api, exit_lets_the_reader_of_its_output_make_rings)
{
	struct poster poster = { post_large_write, stay_away, STDOUT_FILENO, { 0 } };
	pid_t child = fork_quietly();
	pthread_t reader;

	if (!child) {
		MUST(dup2(self->pipe.out, STDOUT_FILENO));
		MUST(-pthread_create(&reader, NULL, read_with_new_ring,
				     (void *)(long)self->pipe.in));
		start_poster(&poster);
		atexit(note_exit);
		exit(0);
	}
	EXPECT_EQ(0, status_of(child));
}

TEST_F(api, exit_waits_for_a_pager_on_another_threads_output)
{
	struct poster poster = { post_large_write, stay_away, STDOUT_FILENO, { 0 } };
	static char block[1 << 16];
	pid_t child = fork_quietly();
	long total = 0;

	if (!child) {
		MUST(dup2(self->pipe.out, STDOUT_FILENO));
		start_poster(&poster);
		exit(0);
	}
	close(self->pipe.out);
	is_readable(self->pipe.in, -1);
	EXPECT_EQ(0, poll(&(struct pollfd){ .fd = self->pipe.in }, 1, 1300));
	for (long got; (got = MUST(read(self->pipe.in, block, sizeof(block))));)
		total += got;
	EXPECT_EQ((1 << 18) + 10 * WRITES, total);
	EXPECT_EQ(0, status_of(child));
}

#ifndef WITHOUT_MODULE
/* This gives each thread a copy of its credentials. */
static void change_user_and_exit(int status)
{
	MUST(setuid(1000));
	exit(status);
}

TEST(exit_makes_the_bounced_writes_of_a_thread_with_equal_rights)
{
	void (*const ways[])(int) = { exit, change_user_and_exit };

	setenv("MEMSC_BACKEND", "kmod", 1);
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		struct channel terminal = make_terminal();

		EXPECT_EQ(0,
			  exit_beside((struct poster){ post_writes, stay_away, terminal.in, { 0 } },
				      ways[i]));
		EXPECT_EQ(10 * WRITES, typed_on(terminal));
	}
}

static void *post_with_sigpipe_blocked(void *fd)
{
	sigset_t sigpipe;

	sigemptyset(&sigpipe);
	sigaddset(&sigpipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &sigpipe, NULL);
	return post_writes(fd);
}

TEST_F(api, exit_takes_no_signal_that_another_threads_write_raises)
{
	close(self->pipe.in);
	EXPECT_EQ(0, exit_beside(
			     (struct poster){
				     post_with_sigpipe_blocked, stay_away, self->pipe.out, { 0 } },
			     exit));
}

static void *post_behind_filter(void *fd)
{
	filter_call(SYS_writev, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
	return post_writes(fd);
}

static void *post_behind_landlock(void *fd)
{
	MUST(memsc_register());
	enter_landlock();
	return post_writes(fd);
}

static void *post_as_other_user(void *fd)
{
	MUST(memsc_register());
	MUST(syscall(SYS_setresuid, -1, 1000, -1));
	return post_writes(fd);
}

TEST(exit_makes_no_call_for_a_thread_with_other_rights)
{
	void *(*const posts[])(void *) = { post_behind_filter, post_behind_landlock,
					   post_as_other_user };
	struct channel terminal = make_terminal();
	pid_t children[ARRAY_SIZE(posts)];

	setenv("MEMSC_BACKEND", "kmod", 1);
	for (size_t i = 0; i < ARRAY_SIZE(posts); i++) {
		children[i] = fork_quietly();
		if (!children[i]) {
			start_poster(&(struct poster){ posts[i], stay_away, terminal.in, { 0 } });
			exit(0);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(posts); i++)
		EXPECT_EQ(0, status_of(children[i]));
	EXPECT_EQ(0, typed_on(terminal));
}
#endif

/* After exit() the sleep would have ended, and the write too. */
TEST_F(api, underscore_exit_finishes_nothing)
{
	static const struct timespec pause = { 0, 900 * MS };
	int file = make_file("file", "");
	pid_t child = fork_quietly();

	if (!child) {
		MUST(memsc_add(SYS_nanosleep, &pause, NULL));
		MUST(memsc_add(SYS_write, file, "never", 5L));
		_exit(0);
	}
	EXPECT_EQ(0, status_of(child));
	EXPECT_EQ(0, lseek(file, 0, SEEK_END));
}
#endif

TEST_HARNESS_MAIN
