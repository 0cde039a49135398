/* SPDX-License-Identifier: MIT */
/* A thread on CPU 0 whose entries into the kernel are counted. Include routed.h first. */
#ifndef TRAPS_H
#define TRAPS_H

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

static void expect_blocking_call_without_trap(struct __test_metadata *_metadata, int traps)
{
	long before;
	int ends[2];
	char byte;

	ASSERT_EQ(0, pipe(ends));
	act_later(ends[1]);
	before = count_traps(traps);
	EXPECT_EQ(1, read(ends[0], &byte, 1));
	EXPECT_EQ(0, traps_since(traps, before));
	EXPECT_EQ(1, counted(MEMSC_FORWARDED));
}

#endif
