// SPDX-License-Identifier: MIT
/* What becomes of ordered calls at an exec, and libmemsc's exec functions. */
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "conformance.h"
#include "posters.h"

#define EXEC_FUNCTIONS 9

static char *const true_words[] = { "true", NULL };

static void fail_to_exec(void)
{
	if (execv("/nowhere", true_words) != -1 || errno != ENOENT)
		errx(1, "the exec has not failed as it should");
}

static void post_letters(memsc_idx calls[WRITES], int fd)
{
	static const struct timespec pause = { 0, 20 * MS };

	MUST(memsc_add(SYS_nanosleep, &pause, NULL));
	for (long i = 0; i < WRITES; i++)
		calls[i] = MUST(memsc_add(SYS_write, fd, "abcdefghijklmnopqrstuvwxyzABCD" + i, 1L));
}

TEST_F(api, a_failed_exec_leaves_each_call_made_once_with_its_result)
{
	int file = make_file("file", "");
	memsc_idx calls[WRITES];

	post_letters(calls, file);
	fail_to_exec();
	EXPECT_EQ(WRITES, lseek(file, 0, SEEK_CUR));
	EXPECT_EQ(0, memsc_cancel(calls[WRITES - 1]));
	for (int i = 0; i < WRITES; i++)
		EXPECT_EQ(1, memsc_retval(calls[i]));
	EXPECT_EQ(1, CALL(write, file, "!", 1L));
	EXPECT_EQ(WRITES + 1, pread(file, self->buffer, sizeof(self->buffer), 0));
	EXPECT_STREQ("abcdefghijklmnopqrstuvwxyzABCD!", self->buffer);
}

TEST_F(api, a_failed_exec_leaves_a_call_that_waits_for_a_peer_pending)
{
	int file = make_file("file", "");
	memsc_idx write = MUST(memsc_add(SYS_write, file, "a", 1L));
	memsc_idx read = MUST(memsc_add(SYS_read, self->pipe.in, self->buffer, 5L));

	fail_to_exec();
	EXPECT_EQ(1, lseek(file, 0, SEEK_CUR));
	put(self->pipe.out, "late");
	EXPECT_EQ(4, memsc_retval(read));
	EXPECT_EQ(1, memsc_retval(write));
}

TEST_F(api, a_failed_exec_leaves_no_hole_behind_a_write_that_it_gives_up)
{
	static char block[1 << 17], copy[1 << 16];
	memsc_idx large = MUST(memsc_add(SYS_write, self->pipe.out, block, sizeof(block)));
	memsc_idx small = MUST(memsc_add(SYS_write, self->pipe.out, "!", 1L));
	long total = 0, size;

	fail_to_exec();
	while (!memsc_ready(small) || bytes_in(self->pipe.in))
		if (is_readable(self->pipe.in, 1))
			total += MUST(read(self->pipe.in, copy, sizeof(copy)));
	size = memsc_retval(large);
	EXPECT_EQ(size == sizeof(block) ? 1 : -ECANCELED, memsc_retval(small));
	EXPECT_EQ(size + (size == sizeof(block)), total);
}

struct racer {
	int file;
	long written;
	bool done;
};

/* Cancels every other call, and counts the bytes that the results report. */
static void *write_and_cancel(void *argument)
{
	struct racer *racer = argument;

	for (int round = 0; round < 200; round++) {
		memsc_idx calls[8];

		for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
			calls[i] = MUST(memsc_add(SYS_write, racer->file, "x", 1L));
		for (int i = round % 4; i; i--)
			sched_yield();
		for (size_t i = 1; i < ARRAY_SIZE(calls); i += 2)
			memsc_cancel(calls[i]);
		for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
			racer->written += memsc_retval(calls[i]) == 1;
	}
	/* A call that had been made ready twice would leave the count of pending ones wrong. */
	MUST(memsc_wait_all_for(0));
	__atomic_store_n(&racer->done, true, __ATOMIC_RELAXED);
	return NULL;
}

TEST_F(api, results_stay_true_beside_failing_execs)
{
	struct racer racer = { .file = make_file("file", "") };
	pthread_t thread;

	MUST(-pthread_create(&thread, NULL, write_and_cancel, &racer));
	while (!__atomic_load_n(&racer.done, __ATOMIC_RELAXED))
		fail_to_exec();
	MUST(-pthread_join(thread, NULL));
	EXPECT_GE(racer.written, 200 * 4);
	EXPECT_EQ(racer.written, lseek(racer.file, 0, SEEK_END));
}

/* ThreadSanitizer does not let the child of a threaded process start threads. */
#ifndef __SANITIZE_THREAD__
static void exec_true(int function)
{
	switch (function) {
	case 0:
		execl("/bin/true", "true", NULL);
		break;
	case 1:
		execle("/bin/true", "true", NULL, environ);
		break;
	case 2:
		execlp("true", "true", NULL);
		break;
	case 3:
		execv("/bin/true", true_words);
		break;
	case 4:
		execve("/bin/true", true_words, environ);
		break;
	case 5:
		execvp("true", true_words);
		break;
	case 6:
		execvpe("true", true_words, environ);
		break;
	case 7:
		execveat(AT_FDCWD, "/bin/true", true_words, environ, 0);
		break;
	default:
		fexecve(MUST(open("/bin/true", O_PATH)), true_words, environ);
	}
	_exit(1);
}

TEST_F(api, each_exec_function_finishes_writes_to_a_terminal)
{
	for (int function = 0; function < EXEC_FUNCTIONS; function++) {
		struct channel terminal = make_terminal();
		pid_t child = fork_quietly();

		if (!child) {
			post_writes((void *)(long)terminal.in);
			MUST(memsc_prepare(SYS_write, terminal.in, "!", 1L));
			exec_true(function);
		}
		EXPECT_EQ(0, status_of(child));
		EXPECT_EQ(10 * WRITES + 1, typed_on(terminal)) TH_LOG("function %d", function);
	}
}

TEST_F(api, an_exec_finishes_the_ordered_writes_of_other_threads)
{
	int file = make_file("file", "");
	pid_t child = fork_quietly();

	if (!child) {
		start_poster(&(struct poster){ post_writes, stay_away, file, { 0 } });
		exec_true(0);
	}
	EXPECT_EQ(0, status_of(child));
	EXPECT_EQ(10 * WRITES, lseek(file, 0, SEEK_END));
}

static int gate;

static void open_gate_and_exec(int signal __attribute__((unused)))
{
	put(gate, "x");
	exec_true(0);
}

/* Whether a process's main thread is in one of the calls in which libmemsc sleeps. */
static bool sleeps_in_library(pid_t process)
{
	char path[32], text[16] = "";
	long nr;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/syscall", process);
	fd = MUST(open(path, O_RDONLY));
	MUST(read(fd, text, sizeof(text) - 1));
	close(fd);
	nr = atol(text);
	return nr == SYS_msync || nr == SYS_ppoll || nr == SYS_epoll_pwait;
}

TEST_F(api, an_exec_in_a_handler_that_interrupts_a_wait_finishes_ordered_writes)
{
	struct channel posted = make_pipe();
	int file = make_file("file", "");
	pid_t child = fork_quietly();

	if (!child) {
		gate = self->pipe.out;
		signal(SIGUSR1, open_gate_and_exec);
		MUST(memsc_add(SYS_read, self->pipe.in, self->buffer, 1L));
		post_writes((void *)(long)file);
		AWAIT(memsc_wait_all_for(10 * MS) && (!variant->bounces || bounces("seccomp")));
		put(posted.out, "x");
		memsc_wait_all();
		_exit(1);
	}
	is_readable(posted.in, -1);
	AWAIT(sleeps_in_library(child));
	MUST(kill(child, SIGUSR1));
	EXPECT_EQ(0, status_of(child));
	EXPECT_EQ(10 * WRITES, lseek(file, 0, SEEK_END));
}

TEST_F(api, an_exec_after_vfork_leaves_the_parents_calls_alone)
{
	int file = make_file("file", "");
	memsc_idx write;
	pid_t child;

	MUST(memsc_add(SYS_read, self->pipe.in, self->buffer, 1L));
	write = MUST(memsc_add(SYS_write, file, "a", 1L));
	child = vfork();
	if (!child) {
		/* A read that was made here would end at once. */
		close(self->pipe.in);
		close(file);
		exec_true(0);
	}
	EXPECT_EQ(0, status_of(child));
	put(self->pipe.out, "x");
	EXPECT_EQ(1, memsc_retval(write));
	EXPECT_STREQ("x", self->buffer);
}

typedef int (*search_function)(const char *name, char *const argv[]);

/* The status of the program that @exec runs, or its errno. */
static int outcome_of(search_function exec, const char *name, const char *path)
{
	pid_t child = fork_quietly();

	if (!child) {
		MUST(path ? setenv("PATH", path, 1) : unsetenv("PATH"));
		exec(name, (char *[]){ "name", "1", "2 3", NULL });
		_exit(errno);
	}
	return WEXITSTATUS(status_of(child));
}

TEST(the_search_for_a_program_is_the_c_librarys)
{
	static char long_name[NAME_MAX + 2], directory[] = "/tmp/memsc-exec-XXXXXX";
	const struct {
		const char *name, *path;
		int outcome;
	} cases[] = {
		{ "true", NULL, 0 },
		{ "true", "/nowhere:shell-file:/bin", 0 },
		{ "true", "/nowhere", ENOENT },
		{ "", "/bin", ENOENT },
		{ long_name, "/bin", ENAMETOOLONG },
		{ "shell-file", "/bin:", 102 },
		{ "shell-file", "", 102 },
		{ "./shell-file", "/bin", 102 },
		{ "shell-file", "/bin", ENOENT },
		{ "false", ".:/nowhere", EACCES },
		{ "false", ".:/bin", 1 },
		{ "loop", ".:/bin", ELOOP },
	};
	search_function original;

	memset(long_name, 'x', NAME_MAX + 1);
	MUST(chdir(mkdtemp(directory)));
	close(make_file("shell-file", "exit $((100 + $#))\n"));
	MUST(chmod("shell-file", 0700));
	close(make_file("false", ""));
	MUST(symlink("loop", "loop"));
	original = (search_function)dlsym(dlopen("libc.so.6", RTLD_NOLOAD | RTLD_NOW), "execvp");
	ASSERT_TRUE(original && original != execvp);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_EQ(cases[i].outcome, outcome_of(execvp, cases[i].name, cases[i].path));
		EXPECT_EQ(cases[i].outcome, outcome_of(original, cases[i].name, cases[i].path));
	}
	nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}
#endif

#ifndef WITHOUT_MODULE
/* Past the library, so that only the module can finish the calls. */
static void exec_by_trap(void)
{
	syscall(SYS_execve, "/bin/true", true_words, environ);
}

/* Large enough for the exec to come in the middle of one. */
#define LARGE (1 << 18)

static void write_and_exec(int fd, const char *data, long size)
{
	for (long i = 0; i < WRITES; i++)
		MUST(i % 2 ? memsc_add(SYS_write, fd, data + i * size, size) :
			     memsc_add(SYS_pwrite64, fd, data + i * size, size, i * size));
	exec_by_trap();
}

TEST(a_raw_exec_finishes_ordered_writes)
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

TEST(a_raw_exec_finishes_the_transfer_that_it_cuts_short)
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
			exec_by_trap();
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

TEST(a_raw_exec_finishes_calls_beside_another_threads_workers)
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
			exec_by_trap();
		}
		EXPECT_EQ(0, status_of(child));
		ASSERT_EQ(WRITES * LARGE, lseek(file, 0, SEEK_END));
		ASSERT_EQ(0, unlink("/tmp/memsc-final"));
		close(file);
	}
}

TEST(a_raw_exec_waits_for_no_peer_and_no_sleep)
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
			exec_by_trap();
		}
		EXPECT_EQ(0, status_of(child));
	}
	EXPECT_EQ(2 * (long)ARRAY_SIZE(waits), lseek(file, 0, SEEK_END));
}
#endif

TEST_HARNESS_MAIN
