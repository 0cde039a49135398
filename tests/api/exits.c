// SPDX-License-Identifier: MIT
/* What becomes of ordered calls when their thread or their process ends. */
#include <sys/mman.h>
#include <sys/uio.h>

#include "conformance.h"

#define WRITES 30

/* The sleep keeps every write pending for longer than an exit takes. */
static void *post_writes(void *fd)
{
	static const struct timespec pause = { 0, 20 * MS };

	MUST(memsc_add(SYS_nanosleep, &pause, NULL));
	for (int i = 0; i < WRITES; i++)
		MUST(memsc_add(SYS_write, fd, "0123456789", 10L));
	return NULL;
}

TEST_F(api, a_threads_end_finishes_its_ordered_writes)
{
	long file = make_file("file", "");

	in_thread(post_writes, (void *)file);
	EXPECT_EQ(10 * WRITES, lseek(file, 0, SEEK_END));
}

#ifndef __SANITIZE_THREAD__
/* ThreadSanitizer does not let the child of a threaded process start threads. */
static pid_t fork_quietly(void)
{
	fflush(NULL);
	return MUST(fork());
}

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

/* What a thread posts before another one exits, and what it does then. */
struct poster {
	void *(*post)(void *fd);
	void (*then)(void);
	long fd;
	struct channel posted;
};

static void *run_poster(void *argument)
{
	const struct poster *poster = argument;

	poster->post((void *)poster->fd);
	put(poster->posted.out, "x");
	for (;;)
		poster->then();
	return NULL;
}

/* Returns how long the process lived. */
static int64_t exit_beside(struct poster poster, void (*leave)(int status))
{
	int64_t start = now();
	pid_t child = fork_quietly();
	pthread_t thread;

	if (!child) {
		poster.posted = make_pipe();
		MUST(-pthread_create(&thread, NULL, run_poster, &poster));
		is_readable(poster.posted.in, -1);
		leave(0);
	}
	MUST(-status_of(child));
	return now() - start;
}

static void stay_away(void)
{
	pause();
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
	void (*const behaviours[])(void) = { wait_for_all, keep_posting, stay_away };

	/* A bounced call needs its owner. */
	for (size_t i = 0; i < ARRAY_SIZE(behaviours) - variant->bounces; i++) {
		long file = make_file("file", "");

		exit_beside((struct poster){ post_writes, behaviours[i], file, { 0 } }, exit);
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

	EXPECT_GE(exit_beside(poster, exit), 1000 * MS);
	EXPECT_EQ(0, lseek(file, 0, SEEK_END));
}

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

#ifndef WITHOUT_MODULE
/* Large enough for the exec to come in the middle of one. */
#define LARGE (1 << 18)

static void write_and_exec(int fd, const char *data, long size)
{
	for (long i = 0; i < WRITES; i++)
		MUST(i % 2 ? memsc_add(SYS_write, fd, data + i * size, size) :
			     memsc_add(SYS_pwrite64, fd, data + i * size, size, i * size));
	execl("/bin/true", "true", NULL);
}

TEST(an_exec_finishes_ordered_writes)
{
	static char data[WRITES * LARGE], copy[WRITES * LARGE + 1];

	for (size_t i = 0; i < sizeof(data); i += 251)
		data[i] = (char)(i / 251);
	for (int run = 0; run < 8; run++) {
		int file = MUST(open("/tmp", O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600));
		long size = run & 1 ? LARGE : 10;
		pid_t child = fork_quietly();

		if (!child) {
			setenv("MEMSC_BACKEND", run < 6 ? "kmod" : "trap", 1);
			write_and_exec(file, data, size);
		}
		EXPECT_EQ(0, status_of(child));
		ASSERT_EQ(WRITES * size, pread(file, copy, sizeof(copy), 0));
		ASSERT_EQ(0, memcmp(data, copy, WRITES * size));
		close(file);
	}
}

#define HUGE (16L << 20)

/*
 * Fills @to, which @copy maps. Odd kinds read zeros into it, since a signal does not end a read of
 * tmpfs. The others write @from, which @data maps.
 */
static memsc_idx post_transfer(int kind, int from, int to, char *data, char *copy)
{
	static struct iovec vector[3];
	char *base = kind % 2 ? copy : data;
	int zeros = MUST(open("/dev/zero", O_RDONLY));

	vector[0] = (struct iovec){ base, 1000 };
	vector[1] = (struct iovec){ base + 1000, HUGE - 2000 };
	vector[2] = (struct iovec){ base + HUGE - 1000, 1000 };
	switch (kind) {
	case 0:
		return memsc_add(SYS_writev, to, vector, 3L);
	case 1:
		return memsc_add(SYS_readv, zeros, vector, 3L);
	case 2:
		return memsc_add(SYS_pwritev2, to, vector, 3L, 0L, 0L, 0L);
	case 3:
		return memsc_add(SYS_read, zeros, copy, HUGE);
	case 4:
		return memsc_add(SYS_sendfile, to, from, NULL, HUGE);
	case 5:
		return memsc_add(SYS_pread64, zeros, copy, HUGE, 0L);
	default:
		return memsc_add(SYS_copy_file_range, from, NULL, to, NULL, HUGE, 0L);
	}
}

TEST(an_exec_finishes_the_transfer_that_it_cuts_short)
{
	static char zeros[HUGE];
	int from = MUST(open("/tmp", O_TMPFILE | O_RDWR, 0600));
	char *data = mmap(NULL, HUGE, PROT_READ | PROT_WRITE, MAP_SHARED, from, 0);

	MUST(ftruncate(from, HUGE));
	for (long i = 0; i < HUGE; i += 251)
		data[i] = (char)(i / 251 % 255 + 1);
	for (int kind = 0; kind < 7; kind++) {
		int to = MUST(open("/tmp", O_TMPFILE | O_RDWR, 0600));
		char *copy = mmap(NULL, HUGE, PROT_READ | PROT_WRITE, MAP_SHARED, to, 0);
		const char *expected = kind % 2 ? zeros : data;
		pid_t child;

		MUST(kind % 2 ? pwrite(to, data, HUGE, 0) : ftruncate(to, HUGE));
		MUST(lseek(from, 0, SEEK_SET));
		child = fork_quietly();
		if (!child) {
			setenv("MEMSC_BACKEND", "kmod", 1);
			MUST(post_transfer(kind, from, to, data, copy));
			MUST(memsc_add(SYS_pwrite64, to, "!", 1L, HUGE));
			while (__atomic_load_n(copy, __ATOMIC_RELAXED) != *expected)
				sched_yield();
			execl("/bin/true", "true", NULL);
		}
		EXPECT_EQ(0, status_of(child));
		EXPECT_EQ(0, memcmp(expected, copy, HUGE)) TH_LOG("transfer %d", kind);
		EXPECT_EQ(HUGE + 1, lseek(to, 0, SEEK_END)) TH_LOG("transfer %d", kind);
		munmap(copy, HUGE);
		close(to);
	}
}

/* A working directory of its own gives the thread workers of its own. */
static void *keep_other_workers(void *started)
{
	static char byte;

	MUST(unshare(CLONE_FS));
	MUST(memsc_add_async(SYS_read, make_pipe().in, &byte, 1L));
	MUST(CALL(getppid));
	put((long)started, "x");
	pause();
	return NULL;
}

TEST(an_exec_finishes_calls_beside_another_threads_workers)
{
	static char data[LARGE];

	for (int run = 0; run < 8; run++) {
		int file = make_file("/tmp/memsc-draft", "");
		pid_t child = fork_quietly();

		if (!child) {
			struct channel started = make_pipe();
			pthread_t thread;

			setenv("MEMSC_BACKEND", "kmod", 1);
			pthread_create(&thread, NULL, keep_other_workers,
				       (void *)(long)started.out);
			is_readable(started.in, -1);
			MUST(ASYNC(getppid));
			for (int i = 0; i < WRITES; i++)
				MUST(memsc_add(SYS_write, file, data, sizeof(data)));
			MUST(memsc_add(SYS_renameat, AT_FDCWD, "/tmp/memsc-draft", AT_FDCWD,
				       "/tmp/memsc-final"));
			execl("/bin/true", "true", NULL);
		}
		EXPECT_EQ(0, status_of(child));
		ASSERT_EQ(WRITES * LARGE, lseek(file, 0, SEEK_END));
		ASSERT_EQ(0, unlink("/tmp/memsc-final"));
		close(file);
	}
}

TEST(an_exec_waits_for_no_peer_and_no_sleep)
{
	static const struct timespec hour = { 3600, 0 };
	static char block[1 << 20];
	int file = MUST(open("/tmp", O_TMPFILE | O_RDWR, 0600));
	struct channel empty = make_pipe(), full = make_pipe();
	const long waits[][4] = { { SYS_read, empty.in, (long)block, 1 },
				  { SYS_write, full.out, (long)block, sizeof(block) },
				  { SYS_nanosleep, (long)&hour } };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(waits); i++) {
		const long *wait = waits[i / 2];
		pid_t child = fork_quietly();

		if (!child) {
			setenv("MEMSC_BACKEND", "kmod", 1);
			MUST(memsc_add(SYS_write, file, "a", 1L));
			memsc_wait_for(memsc_add(wait[0], wait[1], wait[2], wait[3]),
				       i % 2 * 10 * MS);
			MUST(memsc_add(SYS_write, file, "never", 5L));
			execl("/bin/true", "true", NULL);
		}
		EXPECT_EQ(0, status_of(child));
	}
	EXPECT_EQ(2 * (long)ARRAY_SIZE(waits), lseek(file, 0, SEEK_END));
}
#endif

TEST_HARNESS_MAIN
