// SPDX-License-Identifier: MIT
/* MEMSC_SPIN_CPUS keeps the threads on those CPUs out of the kernel, and leaves the others idle. */
#define SETTING "MEMSC_SPIN_CPUS=0"
#include "routed.h"

#include <pthread.h>
#include <sys/file.h>

#include "policy.h"
#include "traps.h"

static int ends[2];
static pid_t bystander_id;

static void *stand_by(void *unused)
{
	char byte;

	keep_to_cpu(1);
	__atomic_store_n(&bystander_id, gettid(), __ATOMIC_RELEASE);
	if (read(ends[0], &byte, 1) != 1)
		abort();
	return unused;
}

TEST_F(isolated, a_thread_seldom_enters_the_kernel_while_its_sibling_sleeps)
{
	const int calls = 5 * MEMSC_REVIEW_CALLS;
	pthread_t bystander;
	long before;

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(0, pthread_create(&bystander, NULL, stand_by, NULL));
	while (!__atomic_load_n(&bystander_id, __ATOMIC_ACQUIRE))
		sched_yield();
	await_sleep_of(bystander_id);

	start_counting();
	before = count_traps(self->traps);
	make_calls(calls);
	EXPECT_LT(traps_since(self->traps, before), calls / 1000);
	EXPECT_EQ(calls, counted(MEMSC_FORWARDED));

	ASSERT_EQ(1, write(ends[1], "x", 1));
	ASSERT_EQ(0, pthread_join(bystander, NULL));
	EXPECT_EQ(calls + 1, counted(MEMSC_FORWARDED));
}

TEST_F(isolated, a_blocking_call_is_forwarded_without_a_trap)
{
	expect_blocking_call_without_trap(_metadata, self->traps);
}

TEST(forwarding_starts_after_root_is_dropped)
{
	ASSERT_EQ(0, setgid(65534) || setuid(65534));
	ASSERT_EQ(-1, access("/dev/memsc", W_OK));
	keep_to_cpu(0);
	start_counting();
	make_calls(100);
	EXPECT_EQ(100, counted(MEMSC_FORWARDED));
}

static void write_a_byte(int number __attribute__((unused)))
{
	memsc_trap(SYS_write, ends[1], "x", 1);
}

/* A child signals the caller once a worker sleeps in the kernel function @waiting_place. */
static void signal_raw_handler(int flags, const char *waiting_place)
{
	pid_t parent = getpid();
	char path[64];
	DIR *tasks;

	set_handler(SIGUSR1, write_a_byte, flags, true);
	keep_to_cpu(0);
	start_counting();
	if (memsc_trap(SYS_clone, SIGCHLD))
		return;
	keep_to_cpu(1);
	snprintf(path, sizeof(path), "/proc/%d/task", parent);
	if (chdir(path) || !(tasks = opendir(".")))
		abort();
	for (;; rewinddir(tasks)) {
		for (struct dirent *task; (task = readdir(tasks));) {
			snprintf(path, sizeof(path), "%d/stack", atoi(task->d_name));
			if (atoi(task->d_name) != parent && strstr(peek(path), waiting_place))
				_exit(memsc_trap(SYS_tkill, parent, SIGUSR1));
		}
	}
}

TEST(a_raw_handler_ends_a_call_for_which_the_thread_spins)
{
	int holder = open("/proc/self/exe", O_RDONLY), waiter = open("/proc/self/exe", O_RDONLY);

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(0, flock(holder, LOCK_EX));
	signal_raw_handler(0, "locks_lock_inode_wait");
	EXPECT_EQ(-1, flock(waiter, LOCK_EX));
	EXPECT_EQ(EINTR, errno);
	EXPECT_EQ(1, counted(MEMSC_FORWARDED));
}

TEST(a_raw_handler_with_sa_restart_lets_the_call_go_on)
{
	char byte;

	ASSERT_EQ(0, pipe(ends));
	signal_raw_handler(SA_RESTART, "pipe_read");
	EXPECT_EQ(1, read(ends[0], &byte, 1));
}

#ifdef __x86_64__
TEST(a_blocked_thread_that_is_moved_away_stops_spinning)
{
	pid_t parent = getpid();
	cpu_set_t other;
	char byte;

	CPU_ZERO(&other);
	CPU_SET(1, &other);
	ASSERT_EQ(0, pipe(ends));
	keep_to_cpu(0);
	if (!fork()) {
		usleep(LONG_IDLE_US);
		sched_setaffinity(parent, sizeof(other), &other);
		await_sleep_of(parent);
		_exit(write(ends[1], "x", 1));
	}
	EXPECT_EQ(1, read(ends[0], &byte, 1));
	start_counting();
	make_calls(10);
	EXPECT_EQ(10, counted(MEMSC_TRAP_UNCONFINED));
}
#endif

TEST_HARNESS_MAIN
