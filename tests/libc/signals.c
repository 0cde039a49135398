// SPDX-License-Identifier: MIT
/* One signal ends a call that has to wait, also while no worker can get to the call. */
#define SETTING "MEMSC_POLICY=always"
#include "routed.h"

#include <pthread.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

FIXTURE(signalled){};

FIXTURE_VARIANT(signalled)
{
	bool raw; /* the handler is installed behind the router's back */
};

FIXTURE_VARIANT_ADD(signalled, through_the_library){ false };
FIXTURE_VARIANT_ADD(signalled, past_the_library){ true };

static volatile bool hogging, about_to_call, call_returned;
static volatile int signals_seen, lock_to_release = -1;
static char byte;

static void note_signal(int number __attribute__((unused)))
{
	signals_seen++;
	memsc_trap(SYS_flock, lock_to_release, LOCK_UN);
}

FIXTURE_SETUP(signalled)
{
	char directory[] = "/tmp/signalsXXXXXX";

	keep_to_cpu(0);
	ASSERT_EQ(0, chdir(mkdtemp(directory)));
	set_handler(SIGUSR1, note_signal, 0, variant->raw);
}

FIXTURE_TEARDOWN(signalled)
{
}

static bool shows_as_asleep(void)
{
	return strstr(peek("/proc/self/status"), "State:\tS");
}

static bool waits_for_a_worker(void)
{
	return strstr(peek("/proc/self/stack"), "memsc_transparent_sleep");
}

/* Keeps the workers off their core, and signals the main thread once that waits in the kernel. */
static void *hog_and_signal(void *unused __attribute__((unused)))
{
	struct sched_param priority = { .sched_priority = 1 };

	keep_to_cpu(1);
	if (memsc_trap(SYS_sched_setscheduler, 0, SCHED_FIFO, &priority))
		abort();
	hogging = true;
	while (!about_to_call || !(waits_for_a_worker() || shows_as_asleep()))
		;
	memsc_trap(SYS_tkill, memsc_trap(SYS_getpid), SIGUSR1);
	while (!call_returned)
		;
	return NULL;
}

/* Returns the call's result, or -errno. */
static long signal_before_a_worker_has(long nr, long first, long second, long third)
{
	pthread_t hog;
	long result;

	start_counting();
	make_calls(1);
	if (!counted(MEMSC_FORWARDED) || pthread_create(&hog, NULL, hog_and_signal, NULL))
		abort();
	while (!hogging)
		;
	about_to_call = true;
	result = syscall(nr, first, second, third, 0);
	result = result < 0 ? -errno : result;
	while (!signals_seen)
		;
	call_returned = true;
	pthread_join(hog, NULL);
	return result;
}

#define SIGNALLED(name, first, second, third) \
	signal_before_a_worker_has(SYS_##name, first, (long)(second), (long)(third))

TEST_F(signalled, a_read_ends)
{
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	EXPECT_EQ(-EINTR, SIGNALLED(read, ends[0], &byte, 1));
}

TEST_F(signalled, a_read_from_a_terminal_ends)
{
	EXPECT_EQ(-EINTR, SIGNALLED(read, open("/dev/ptmx", O_RDWR), &byte, 1));
}

static int fill(int fd)
{
	static const char page[4096];

	fcntl(fd, F_SETFL, O_NONBLOCK);
	while (write(fd, page, sizeof(page)) > 0)
		;
	fcntl(fd, F_SETFL, 0);
	return fd;
}

TEST_F(signalled, a_write_to_a_full_pipe_ends)
{
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	EXPECT_EQ(-EINTR, SIGNALLED(write, fill(ends[1]), &byte, 1));
}

TEST_F(signalled, a_write_to_a_full_socket_ends)
{
	int ends[2];

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	EXPECT_EQ(-EINTR, SIGNALLED(write, fill(ends[1]), &byte, 1));
}

static int open_file(void)
{
	return open("file", O_RDWR | O_CREAT, 0600);
}

TEST_F(signalled, a_flock_ends)
{
	ASSERT_EQ(0, flock(open_file(), LOCK_EX));
	EXPECT_EQ(-EINTR, SIGNALLED(flock, open_file(), LOCK_EX, 0));
}

TEST_F(signalled, a_flock_that_need_not_wait_succeeds)
{
	EXPECT_EQ(0, SIGNALLED(flock, open_file(), LOCK_EX, 0));
	EXPECT_EQ(-1, flock(open_file(), LOCK_EX | LOCK_NB));
}

TEST_F(signalled, a_flock_goes_on_under_sa_restart)
{
	set_handler(SIGUSR1, note_signal, SA_RESTART, variant->raw);
	lock_to_release = open_file();
	ASSERT_EQ(0, flock(lock_to_release, LOCK_EX));
	EXPECT_EQ(0, SIGNALLED(flock, open_file(), LOCK_EX, 0));
}

TEST_F(signalled, a_record_lock_ends)
{
	struct flock lock = { .l_type = F_WRLCK };

	ASSERT_EQ(0, fcntl(open_file(), F_OFD_SETLK, &lock));
	EXPECT_EQ(-EINTR, SIGNALLED(fcntl, open_file(), F_SETLKW, &lock));
}

TEST_F(signalled, a_connect_ends)
{
	const struct sockaddr address = { AF_UNIX, "socket" };
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);

	ASSERT_EQ(0, bind(listener, &address, sizeof(address)));
	ASSERT_EQ(0, listen(listener, 0));
	ASSERT_EQ(0, connect(socket(AF_UNIX, SOCK_STREAM, 0), &address, sizeof(address)));
	EXPECT_EQ(-EINTR,
		  SIGNALLED(connect, socket(AF_UNIX, SOCK_STREAM, 0), &address, sizeof(address)));
}

TEST_F(signalled, the_open_of_a_fifo_ends)
{
	ASSERT_EQ(0, mkfifo("fifo", 0600));
	EXPECT_EQ(-EINTR, SIGNALLED(openat, AT_FDCWD, "fifo", O_RDONLY));
}

/* The router may have to retire its workers before it. */
TEST_F(signalled, an_open_in_procfs_still_bounces)
{
	EXPECT_LE(0, SIGNALLED(openat, AT_FDCWD, "/proc/self/status", O_RDONLY));
	EXPECT_EQ(1, counted(MEMSC_BOUNCE_FILE));
}

TEST_HARNESS_MAIN
