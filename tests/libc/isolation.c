// SPDX-License-Identifier: MIT
/* MEMSC_WAIT=spin keeps a thread out of the kernel. */
#define SETTING "MEMSC_WAIT=spin"
#include "routed.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <sys/mount.h>

/* Far longer than a worker or the scanner polls when nobody asks it to. */
#define LONG_IDLE_US 300000

FIXTURE(isolated)
{
	int traps;
};

static long count_traps(int counter)
{
	long count;

	if (memsc_trap(SYS_read, counter, &count, sizeof(count)) < 0)
		abort();
	return count;
}

/* Not counting the read of the counter itself. */
static long traps_since(int counter, long before)
{
	return count_traps(counter) - before - 1;
}

FIXTURE_SETUP(isolated)
{
	struct perf_event_attr event = { .type = PERF_TYPE_TRACEPOINT, .size = sizeof(event) };
	long before;

	keep_to_cpu(0);
	ASSERT_EQ(0, unshare(CLONE_NEWNS));
	ASSERT_EQ(0, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_EQ(0, mount("none", "/tmp", "tracefs", 0, NULL));
	event.config = field_of("/tmp/events/raw_syscalls/sys_enter/id", "");
	self->traps = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
	ASSERT_GE(self->traps, 0);

	before = count_traps(self->traps);
	sched_yield();
	ASSERT_EQ(1, traps_since(self->traps, before));
}

FIXTURE_TEARDOWN(isolated)
{
	close(self->traps);
}

/* Starts a process that waits, writes to @fd, and then raises the flag. */
static volatile bool *act_later(int fd)
{
	volatile bool *flag =
		mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (!fork()) {
		usleep(LONG_IDLE_US);
		memsc_trap(SYS_write, fd, "x", 1);
		*flag = true;
		_exit(0);
	}
	make_calls(2);
	start_counting();
	return flag;
}

TEST_F(isolated, a_blocking_call_is_forwarded_without_a_trap)
{
	long before;
	int ends[2];
	char byte;

	ASSERT_EQ(0, pipe(ends));
	act_later(ends[1]);
	before = count_traps(self->traps);
	EXPECT_EQ(1, read(ends[0], &byte, 1));
	EXPECT_EQ(0, traps_since(self->traps, before));
	EXPECT_EQ(1, counted(MEMSC_FORWARDED));
}

TEST_F(isolated, a_call_after_a_long_pause_needs_no_trap)
{
	volatile bool *later = act_later(-1);
	long before = count_traps(self->traps);

	while (!*later)
		;
	make_calls(100);
	EXPECT_EQ(0, traps_since(self->traps, before));
	EXPECT_EQ(100, counted(MEMSC_FORWARDED));
}

/* musl counts only the CPUs that the thread may use, so ask before moving it. */
static int workers_core(void)
{
	return sysconf(_SC_NPROCESSORS_CONF) - 1;
}

static long calls_forwarded_on(int cpu)
{
	keep_to_cpu(cpu);
	start_counting();
	make_calls(200);
	return counted(MEMSC_FORWARDED);
}

static long become_real_time(void)
{
	return syscall(SYS_sched_setscheduler, 0, SCHED_FIFO,
		       &(struct sched_param){ .sched_priority = 1 });
}

TEST(a_thread_that_shares_the_workers_core_still_gets_on)
{
	EXPECT_EQ(200, calls_forwarded_on(workers_core()));
}

TEST(a_real_time_thread_on_the_workers_core_lets_it_run)
{
	int core = workers_core();

	keep_to_cpu(core);
	ASSERT_EQ(0, become_real_time());
	EXPECT_EQ(200, calls_forwarded_on(core));
}

#ifdef __x86_64__
TEST(a_real_time_thread_that_moves_to_the_workers_core_lets_it_run)
{
	int core = workers_core();

	ASSERT_EQ(0, become_real_time());
	EXPECT_EQ(200, calls_forwarded_on(0));
	EXPECT_EQ(200, calls_forwarded_on(core));
}
#endif

TEST_HARNESS_MAIN
