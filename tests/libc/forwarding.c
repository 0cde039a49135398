// SPDX-License-Identifier: MIT
/* The patched musl under the policy "always". */
#define SETTING "MEMSC_POLICY=always"
#include "call_filter.h"
#include "routed.h"

#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>

TEST(the_first_call_is_forwarded)
{
	pid_t parent = memsc_trap(SYS_getppid);

	start_counting();
	ASSERT_EQ(parent, getppid());
	EXPECT_EQ(1, counted(MEMSC_FORWARDED));
	EXPECT_EQ(0, fell_back());
	EXPECT_GT(count_threads(), 1);
}

TEST(calls_made_inside_the_library_are_forwarded)
{
	char directory[] = "/tmp/forwarding.XXXXXX", line[16];
	long writes = field_of("/proc/thread-self/io", "syscw:");
	struct stat status;
	int ends[2];
	FILE *file;
	DIR *list;

	start_counting();
	ASSERT_NE(NULL, mkdtemp(directory));
	ASSERT_NE(NULL, (file = tmpfile()));
	ASSERT_GE(fputs("a line\n", file), 0);
	rewind(file);
	EXPECT_STREQ("a line\n", fgets(line, sizeof(line), file));
	EXPECT_EQ(0, fsync(fileno(file)));
	EXPECT_EQ(0, fclose(file));
	ASSERT_NE(NULL, (list = opendir(directory)));
	EXPECT_STREQ(".", readdir(list)->d_name);
	EXPECT_EQ(0, closedir(list));
	EXPECT_EQ(0, rmdir(directory));
	EXPECT_EQ(-1, stat(directory, &status));
	EXPECT_EQ(ENOENT, errno);
	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
	EXPECT_EQ(3, send(ends[0], "abc", 3, 0));
	EXPECT_EQ(3, recv(ends[1], line, sizeof(line), 0));

	EXPECT_GE(counted(MEMSC_FORWARDED), 16);
	EXPECT_EQ(0, fell_back());
	EXPECT_EQ(writes, field_of("/proc/thread-self/io", "syscw:"));
}

TEST(a_call_that_depends_on_the_thread_traps)
{
	make_calls(1);
	start_counting();
	EXPECT_EQ(memsc_trap(SYS_gettid), syscall(SYS_gettid));
	EXPECT_EQ(0, fcntl(STDIN_FILENO, F_GETSIG));
	EXPECT_EQ(0, counted(MEMSC_FORWARDED));
	EXPECT_GE(counted(MEMSC_TRAP_NOT_TRANSPARENT), 2);
}

TEST(a_bounce_is_counted_with_its_reason)
{
	struct timeval moment = { .tv_usec = 1 };
	int ends[2], status = open("/proc/self/status", O_RDONLY);
	char byte;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	ASSERT_EQ(0, setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &moment, sizeof(moment)));
	start_counting();
	EXPECT_EQ(-1, read(ends[0], &byte, 1));
	EXPECT_EQ(EAGAIN, errno);
	EXPECT_EQ(1, read(status, &byte, 1));
	EXPECT_EQ(1, counted(MEMSC_BOUNCE_WOULD_BLOCK));
	EXPECT_EQ(1, counted(MEMSC_BOUNCE_FILE));
	EXPECT_EQ(0, counted(MEMSC_FORWARDED));
}

#ifdef __x86_64__
static void set_key_rights(unsigned int rights)
{
	__asm__ __volatile__("wrpkru" : : "a"(rights), "c"(0), "d"(0) : "memory");
}

TEST(calls_are_forwarded_with_the_threads_rights_to_protection_keys)
{
	char *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long key;

	make_calls(1);
	key = syscall(SYS_pkey_alloc, 0, 0);
	ASSERT_EQ(0, syscall(SYS_pkey_mprotect, page, 4096, PROT_READ | PROT_WRITE, key));
	make_calls(1000);
	start_counting();
	/* More sets of rights than a ring holds. Every other one forbids writing to the page. */
	for (int round = 0; round < 40; round++) {
		set_key_rights(round % 20 << 16 | (round % 2 * 2) << 2 * key);
		ASSERT_EQ(round % 2 ? -1 : 0, syscall(SYS_uname, page));
	}
	EXPECT_EQ(40, counted(MEMSC_FORWARDED));
}
#endif

TEST(only_the_child_of_vfork_traps)
{
	make_calls(1);
	start_counting();
	if (!vfork()) {
		make_calls(3);
		_exit(0);
	}
	make_calls(5);
	EXPECT_EQ(3, counted(MEMSC_TRAP_SUSPENDED));
	EXPECT_EQ(5, counted(MEMSC_FORWARDED));
}

static volatile sig_atomic_t signals_seen, wrong_answers;

static void note_signal(int number __attribute__((unused)))
{
	signals_seen++;
}

TEST(reinstalling_a_handler_uses_up_nothing)
{
	for (int i = 0; i < 1000; i++)
		ASSERT_NE(SIG_ERR, signal(SIGUSR1, note_signal));
	start_counting();
	make_calls(1);
	EXPECT_EQ(1, counted(MEMSC_FORWARDED));
}

TEST(too_many_handlers_end_forwarding_but_still_work)
{
	for (long i = 0; i < 300; i++) {
		long old = (long)signal(SIGUSR1, (void (*)(int))(4096 + i));

		ASSERT_EQ(i ? 4095 + i : (long)SIG_DFL, old);
	}
	signal(SIGUSR1, note_signal);
	raise(SIGUSR1);
	EXPECT_EQ(1, signals_seen);
	start_counting();
	make_calls(3);
	EXPECT_EQ(3, counted(MEMSC_TRAP_HANDLERS));
}

static void call_from_handler(int number)
{
	int saved = errno;

	wrong_answers += close(-1) != -1 || errno != EBADF;
	errno = saved;
	note_signal(number);
}

TEST(a_handler_installed_behind_the_routers_back_may_make_calls)
{
	static const struct itimerval soon = { .it_value.tv_usec = 200 };
	pid_t parent = getppid();
	long action[4];

	signal(SIGALRM, note_signal);
	ASSERT_EQ(0, memsc_trap(SYS_rt_sigaction, SIGALRM, 0, action, 8));
	action[0] = (long)call_from_handler;
	ASSERT_EQ(0, memsc_trap(SYS_rt_sigaction, SIGALRM, action, 0, 8));
	start_counting();
	for (int round = 1; counted(MEMSC_TRAP_SIGNAL) < 50; round++) {
		ASSERT_EQ(0, setitimer(ITIMER_REAL, &soon, NULL));
		while (signals_seen < round)
			ASSERT_EQ(parent, getppid());
	}
	EXPECT_EQ(0, wrong_answers);
}

#define SPIN_US "/sys/module/memsc/parameters/spin_us"

static void set_spin_us(long microseconds)
{
	FILE *file = fopen(SPIN_US, "w");

	if (!file || fprintf(file, "%ld", microseconds) < 0 || fclose(file))
		abort();
}

#define PIPE_SIZE 65536

/* The pipe has room, so the write does not bounce, but blocks on the worker. */
static void *write_while_spinning(void *fd)
{
	static char large[2 * PIPE_SIZE];

	make_calls(1000);
	return (void *)write((long)fd, large, sizeof(large));
}

TEST(a_call_posted_just_before_another_threads_filter_can_be_interrupted)
{
	/* The router needs this call, so forwarding ends. */
	struct sigaction action = { .sa_handler = note_signal };
	struct sock_fprog *filter = KILLING_FILTER(SYS_getsockopt);
	long usual = field_of(SPIN_US, "");
	int ends[2], queued = 0;
	pthread_t thread;
	void *written;

	/* The thread is then still waiting in user mode when the filter comes. */
	set_spin_us(1000000);
	keep_to_cpu(0);
	ASSERT_EQ(0, sigaction(SIGUSR1, &action, NULL));
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(0, pthread_create(&thread, NULL, write_while_spinning, (void *)(long)ends[1]));
	while (!memsc_trap(SYS_ioctl, ends[0], FIONREAD, &queued) && queued < PIPE_SIZE)
		usleep(1000);
	ASSERT_EQ(0, syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter));
	ASSERT_EQ(0, pthread_kill(thread, SIGUSR1));
	set_spin_us(usual);
	ASSERT_EQ(0, pthread_join(thread, &written));
	EXPECT_EQ(PIPE_SIZE, (long)written);
}

TEST(forwarding_goes_on_under_a_filter_that_allows_the_routers_calls)
{
	struct sock_fprog *filter = FAILING_FILTER(SYS_fsync, EDOM);

	make_calls(1);
	ASSERT_EQ(0, syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter));
	start_counting();
	EXPECT_EQ(-1, fsync(-1));
	EXPECT_EQ(EDOM, errno);
	make_calls(10);
	EXPECT_EQ(1, counted(MEMSC_BOUNCE_SECCOMP));
	EXPECT_EQ(10, counted(MEMSC_FORWARDED));
}

static void set_enabled(const char *value)
{
	long fd =
		memsc_trap(SYS_openat, AT_FDCWD, "/sys/module/memsc/parameters/enabled", O_WRONLY);

	if (memsc_trap(SYS_write, fd, value, 1) != 1 || memsc_trap(SYS_close, fd))
		abort();
}

TEST(a_program_traps_while_the_module_is_switched_off_and_then_forwards_again)
{
	int file = memfd_create("file", 0);
	long written = write(file, "x", 1);

	set_enabled("N");
	start_counting();
	for (int i = 0; i < 10; i++)
		written += write(file, "x", 1);
	set_enabled("Y");
	EXPECT_EQ(10, counted(MEMSC_BOUNCE_DISABLED));
	for (; !counted(MEMSC_FORWARDED); written++)
		ASSERT_EQ(1, write(file, "x", 1));
	EXPECT_EQ(written, lseek(file, 0, SEEK_END));
}

/* Makes the next call need the device. */
static void retire_workers(void)
{
	if (unshare(CLONE_VM) || count_threads() != 1)
		abort();
}

/* A thread leaves the group a moment before it lets go of the signal handlers. */
TEST(unshare_never_meets_a_worker_that_is_still_exiting)
{
	const int rounds = 400;

	start_counting();
	for (int i = 0; i < rounds; i++) {
		make_calls(1);
		ASSERT_EQ(0, unshare(CLONE_VM));
	}
	EXPECT_EQ(rounds, counted(MEMSC_FORWARDED));
}

TEST(the_trigger_pages_are_mapped_again_if_unmapped_behind_the_routers_back)
{
	make_calls(1);
	unmap_trigger_pages(trigger_pages());
	retire_workers();
	start_counting();
	make_calls(10);
	EXPECT_EQ(10, counted(MEMSC_FORWARDED));
	EXPECT_NE(0, trigger_pages());
}

static void filter_unseen(int nr, int error)
{
	struct sock_fprog *filter = FAILING_FILTER(nr, error);

	if (memsc_trap(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter))
		abort();
}

/* Makes 1000 calls behind such a filter, and returns by how much they have grown the process. */
static long growth_behind(int nr, int error)
{
	int fd = memfd_create("file", 0);
	long before;

	retire_workers();
	filter_unseen(nr, error);
	before = field_of("/proc/self/status", "VmSize:");
	start_counting();
	for (int i = 0; i < 1000; i++)
		if (write(fd, "x", 1) != 1)
			abort();
	if (fell_back() != 1000 || lseek(fd, 0, SEEK_END) != 1000)
		abort();
	return field_of("/proc/self/status", "VmSize:") - before;
}

TEST(calls_trap_once_behind_an_unseen_filter_that_denies_the_ioctls)
{
	EXPECT_GE(0, growth_behind(SYS_ioctl, EPERM));
}

/* Either otherwise says that the trigger pages are gone. */
TEST(an_unseen_filter_that_fakes_msyncs_success_costs_no_memory)
{
	EXPECT_GE(0, growth_behind(SYS_msync, 0));
}

TEST(an_unseen_filter_that_fails_msync_with_enomem_costs_no_memory)
{
	EXPECT_GE(0, growth_behind(SYS_msync, ENOMEM));
}

TEST(a_server_that_drops_root_and_then_forbids_threads_still_forwards)
{
	make_calls(1);
	ASSERT_EQ(0, setuid(NOBODY));
	ASSERT_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	limit_threads(0);
	start_counting();
	make_calls(1000);
	EXPECT_EQ(1000, counted(MEMSC_FORWARDED));
}

TEST(a_thread_whose_worker_cannot_be_replaced_backs_off)
{
	ASSERT_EQ(0, setuid(NOBODY));
	make_calls(1);
	limit_threads(0);
	ASSERT_EQ(0, prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	start_counting();
	make_calls(3000);
	EXPECT_EQ(0, counted(MEMSC_FORWARDED));
	EXPECT_GT(50, counted(MEMSC_BOUNCE_CONTEXT));
	EXPECT_LT(2950, counted(MEMSC_BOUNCE_NO_WORKER));
}

TEST_HARNESS_MAIN
