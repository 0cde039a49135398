// SPDX-License-Identifier: MIT
/*
 * Workers and rings count against their owner's cgroup. Where a controller allows it only the owner
 * is moved, so that its workers are not taken along.
 */
#include <sys/stat.h>

#include "way.h"

#define ROOT "/sys/fs/cgroup/"
#define GROUP ROOT "confined/"
#define MIB (1L << 20)

WAY_FIXTURE(grouped)

FIXTURE_SETUP(grouped)
{
	write_file(ROOT "cgroup.subtree_control", "+cpu +cpuset +memory +pids");
	MUST(mkdir(GROUP, 0755));
	/* A lone thread can only move between a threaded group and its parent. */
	write_file(ROOT "cgroup.procs", "0");
	WAY_BEGIN();
}

FIXTURE_TEARDOWN_PARENT(grouped)
{
	AWAIT(!rmdir(GROUP));
}

static void move_thread(void)
{
	write_file(GROUP "cgroup.type", "threaded");
	write_file(GROUP "cgroup.threads", "0");
}

static long figure(const char *path, const char *name)
{
	char text[4096] = "", *at;
	int fd = MUST(open(path, O_RDONLY));

	MUST(read(fd, text, sizeof(text) - 1));
	close(fd);
	at = strstr(text, name);
	if (!at)
		errx(1, "%s has no %s", path, name);
	return atol(at + strlen(name));
}

/* Not from memory.stat, whose figures may lag by 64 pages for each CPU. */
static long charged(void)
{
	return figure(GROUP "memory.current", "");
}

/* Those that the owner has left behind go by themselves. */
static bool all_workers_are_inside(void)
{
	pid_t workers[8];
	int count = list_workers(workers, ARRAY_SIZE(workers));

	for (int i = 0; i < count; i++)
		if (!strstr(first_line("/proc/%d/cgroup", workers[i % 8]), "/confined"))
			return false;
	return count;
}

TEST_F(grouped, what_a_call_allocates_is_held_to_the_memory_limit)
{
	int file = MUST(memfd_create("file", 0));
	pid_t child;
	int status;

	write_file(GROUP "memory.max", "16M");
	child = fork();
	if (!child) {
		WAY_BEGIN();
		write_file(GROUP "cgroup.procs", "0");
		EXPECT_FORWARDED(0, CALL(fallocate, file, 0, 0, 4 * MIB));
		ASSERT_LE(4 * MIB, charged());
		ASSERT_EQ(-ENOMEM, way_call(WAY, CALL(fallocate, file, 0, 0, 64 * MIB)));
		_exit(0);
	}
	status = wait_status(child);
	EXPECT_TRUE(status == 0 || status == SIGKILL);
	EXPECT_LT(0, figure(GROUP "memory.events", "max "));
	EXPECT_GT(17 * MIB, lseek(file, 0, SEEK_END));
}

TEST_F(grouped, a_rings_pages_are_charged)
{
	struct raw large;

	write_file(GROUP "cgroup.procs", "0");
	if (WAY->kind == LIBRARY) {
		ASSERT_EQ(0, memsc_reserve(60000));
	} else if (WAY->kind == ORDERED) {
		raw_open(&large, 0, MEMSC_MAX_SLOTS);
	} else {
		EXPECT_FORWARDED(getpid(), CALL(getpid));
		MUST(raw_request(&WAY->ring, MEMSC_IOC_GROW, MEMSC_MAX_SLOTS));
	}
	EXPECT_LT(3 * MIB, charged());
}

TEST_F(grouped, no_worker_is_started_past_the_limit_on_tasks)
{
	write_file(GROUP "pids.max", "1");
	move_thread();
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(getpid(), way_call(WAY, CALL(getpid)));
		EXPECT_NE(0, WAY->bounce);
	}
	EXPECT_EQ(1, figure(GROUP "pids.current", ""));
	write_file(GROUP "pids.max", "32");
	EXPECT_FORWARDED(getpid(), CALL(getpid));
}

TEST_F(grouped, workers_are_throttled_with_their_owner)
{
	static char noise[256 * 1024];

	write_file(GROUP "cpu.max", "5000 20000");
	move_thread();
	do {
		EXPECT_FORWARDED(sizeof(noise), CALL(getrandom, PTR(noise), sizeof(noise)));
	} while (figure(GROUP "cpu.stat", "nr_throttled ") < 2);
	write_file(GROUP "cpu.max", "max");
	AWAIT(all_workers_are_inside());
}

TEST_F(grouped, workers_keep_to_the_cpuset)
{
	pid_t workers[8];
	cpu_set_t cpus;

	write_file(GROUP "cpuset.cpus", "0");
	move_thread();
	EXPECT_FORWARDED(getpid(), CALL(getpid));
	AWAIT(all_workers_are_inside());
	for (int i = list_workers(workers, ARRAY_SIZE(workers)); i--;)
		EXPECT_TRUE(sched_getaffinity(workers[i], sizeof(cpus), &cpus) ||
			    !CPU_ISSET(1, &cpus));
}

TEST_F(grouped, when_frozen_a_call_stands_still_and_goes_on_afterwards)
{
	int input[2], ready[2], unread = 0;
	pid_t child;
	char byte;

	MUST(pipe(input));
	MUST(pipe(ready));
	child = fork();
	if (!child) {
		struct memsc_entry call = CALL(read, input[0], PTR(&byte), 1);
		struct way own;

		way_begin(&own, variant->kind, variant->registered);
		write_file(GROUP "cgroup.procs", "0");
		/* A worker outside the group may bounce more than one call before it is replaced. */
		do {
			way_call(&own, CALL(getpid));
		} while (own.bounce == MEMSC_BOUNCE_CONTEXT);
		MUST(write(ready[1], "x", 1));
		_exit(way_call(&own, call) != 1 || way_call(&own, call) != 1 || own.bounce);
	}
	MUST(read(ready[0], &byte, 1));
	MUST(write(input[1], "x", 1));
	AWAIT(!ioctl(input[0], FIONREAD, &unread) && !unread);
	write_file(GROUP "cgroup.freeze", "1");
	AWAIT(figure(GROUP "cgroup.events", "frozen "));
	MUST(write(input[1], "x", 1));
	/* A worker that is woken wakes up inside the freezer. */
	AWAIT(figure(GROUP "cgroup.events", "frozen "));
	EXPECT_EQ(getpid(), way_call(WAY, CALL(getpid)));
	MUST(ioctl(input[0], FIONREAD, &unread));
	EXPECT_EQ(1, unread);
	write_file(GROUP "cgroup.freeze", "0");
	EXPECT_EQ(0, wait_status(child));
}

TEST_HARNESS_MAIN
