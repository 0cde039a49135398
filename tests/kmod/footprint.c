// SPDX-License-Identifier: MIT
/* What workers and scanners take from a process, and when they give it back. */
#include <sys/resource.h>
#include <sys/stat.h>

#include "cores.h"
#include "guest.h"
#include "raw.h"

#define ROOT "/sys/fs/cgroup/"
#define GROUP ROOT "footprint/"
#define RESERVED_TASKS 16
#define OTHER_USER 1000

FIXTURE(footprint)
{
	struct raw ring, ordered;
	int pipe[2];
};

#define ORDERED (&self->ordered)

FIXTURE_SETUP(footprint)
{
	write_file(ROOT "cgroup.subtree_control", "+pids");
	ASSERT_EQ(0, mkdir(GROUP, 0755));
	write_file(GROUP "cgroup.procs", "0");
	pin_to(0);
	raw_open(RING, MEMSC_RING_UNORDERED, 128);
	raw_open(ORDERED, 0, 64);
	ASSERT_EQ(0, pipe(self->pipe));
}

FIXTURE_TEARDOWN_PARENT(footprint)
{
	reset_parameters();
	dedicate_usual_cores();
	AWAIT(!rmdir(GROUP));
}

static void set_limit(int resource, rlim_t value)
{
	if (setrlimit(resource, &(struct rlimit){ value, 1000 }))
		err(1, "cannot set limit %d", resource);
}

TEST_F(footprint, idle_workers_leave_and_the_next_call_brings_others)
{
	ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	ASSERT_EQ(getpid(), raw_call(ORDERED, CALL(getpid)));
	AWAIT(!count_workers());
	EXPECT_EQ(getpid(), raw_result(RING, raw_post_async(RING, CALL(getpid))));
	EXPECT_EQ(getpid(), raw_call(ORDERED, CALL(getpid)));
}

TEST_F(footprint, a_ring_with_a_waiting_call_keeps_its_workers)
{
	char byte;
	unsigned int slot = raw_post_async(RING, CALL(read, self->pipe[0], PTR(&byte), 1));

	ASSERT_EQ(getpid(), raw_call(ORDERED, CALL(getpid)));
	AWAIT(LOAD(ORDERED->control->needs) & MEMSC_NEED_ENTER);
	EXPECT_EQ(MEMSC_NEED_ANNOUNCE, LOAD(RING->control->needs));
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(1, raw_result(RING, slot));
}

TEST_F(footprint, workers_that_stand_in_for_traps_leave_a_cgroups_last_tasks)
{
	write_text(GROUP "pids.max", "%d", RESERVED_TASKS);
	EXPECT_EQ(BOUNCED(NO_WORKER), raw_call(ORDERED, CALL(getpid)));
	EXPECT_EQ(0, count_workers());

	write_text(GROUP "pids.max", "%d", 2 * RESERVED_TASKS);
	EXPECT_EQ(getpid(), raw_call(ORDERED, CALL(getpid)));
	write_text(GROUP "pids.max", "%d", RESERVED_TASKS);
	while (count_workers())
		raw_call(ORDERED, CALL(getpid));
	EXPECT_EQ(BOUNCED(NO_WORKER), raw_call(ORDERED, CALL(getpid)));
	EXPECT_EQ(getpid(), raw_call(RING, CALL(getpid)));
}

TEST_F(footprint, and_leave_at_once_for_a_thread_that_asks)
{
	ASSERT_EQ(getpid(), raw_call(ORDERED, CALL(getpid)));
	ASSERT_EQ(0, raw_ioctl(ORDERED, MEMSC_IOC_MAKE_ROOM, NULL));
	EXPECT_EQ(1, count_workers());
	write_text(GROUP "pids.max", "%d", RESERVED_TASKS);
	ASSERT_EQ(0, raw_ioctl(ORDERED, MEMSC_IOC_MAKE_ROOM, NULL));
	EXPECT_EQ(0, count_workers());
}

TEST_F(footprint, but_it_does_not_wait_for_its_own_call_in_a_former_pool)
{
	char byte;
	unsigned int slot = raw_post(RING, CALL(read, self->pipe[0], PTR(&byte), 1));
	unsigned int board = RING->control->board;

	AWAIT(count_blocked_workers("pipe_read"));
	dedicate_cores("1");
	ASSERT_EQ(0, raw_enter(RING, 0, 0));
	ASSERT_NE(board, RING->control->board);
	write_text(GROUP "pids.max", "%d", RESERVED_TASKS);
	EXPECT_EQ(0, raw_ioctl(RING, MEMSC_IOC_MAKE_ROOM, NULL));
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(1, raw_result(RING, slot));
}

TEST_F(footprint, and_a_users_last_tasks)
{
	ASSERT_EQ(0, setuid(OTHER_USER));
	set_limit(RLIMIT_NPROC, RESERVED_TASKS);
	EXPECT_EQ(BOUNCED(NO_WORKER), raw_call(ORDERED, CALL(getpid)));
	set_limit(RLIMIT_NPROC, 2 * RESERVED_TASKS);
	EXPECT_EQ(getpid(), raw_call(ORDERED, CALL(getpid)));
}

TEST_F(footprint, and_all_of_a_limited_cpu_time)
{
	ASSERT_EQ(getpid(), raw_call(ORDERED, CALL(getpid)));
	set_limit(RLIMIT_CPU, 1000);
	while (count_workers())
		raw_call(ORDERED, CALL(getpid));
	EXPECT_EQ(BOUNCED(QUOTA), raw_call(ORDERED, CALL(getpid)));
}

/* Polling after each call would use the limit up five times over. */
TEST_F(footprint, other_workers_do_not_poll_it_away)
{
	set_parameter(poll_us, 1000000);
	set_limit(RLIMIT_CPU, 2);
	for (int i = 0; i < 10; i++) {
		ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
		AWAIT(LOAD(RING->control->needs));
	}
}

/* A worker that has gone meanwhile cannot be signalled either. */
static bool can_signal_a_worker(uid_t user)
{
	pid_t workers[8];
	int count = list_workers(workers, ARRAY_SIZE(workers));
	pid_t child = fork();

	if (!child) {
		if (setuid(user))
			abort();
		while (count && kill(workers[count - 1], 0))
			count--;
		_exit(count);
	}
	return wait_status(child);
}

TEST_F(footprint, a_user_whom_the_process_may_leave_cannot_signal_its_idle_workers)
{
	ASSERT_EQ(0, setresuid(OTHER_USER, 0, 0));
	raw_post_async(RING, CALL(read, self->pipe[0], PTR(&(char){ 0 }), 1));
	AWAIT(!can_signal_a_worker(OTHER_USER));
	ASSERT_EQ(OTHER_USER, raw_call(RING, CALL(getuid)));
	AWAIT(!can_signal_a_worker(OTHER_USER));

	ASSERT_EQ(0, setresuid(0, 0, 0));
	EXPECT_FALSE(can_signal_a_worker(OTHER_USER));
	EXPECT_LT(0, count_workers());
}

TEST_F(footprint, idle_workers_take_the_ids_of_a_new_user)
{
	char byte;
	unsigned int slot = raw_post_async(RING, CALL(read, self->pipe[0], PTR(&byte), 1));

	ASSERT_FALSE(can_signal_a_worker(OTHER_USER));
	ASSERT_EQ(0, setuid(OTHER_USER));
	AWAIT(can_signal_a_worker(OTHER_USER));
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(1, raw_result(RING, slot));
}

TEST_F(footprint, idle_workers_that_hide_their_ids_can_be_restricted)
{
	ASSERT_EQ(0, setresuid(OTHER_USER, 0, 0));
	raw_post_async(RING, CALL(read, self->pipe[0], PTR(&(char){ 0 }), 1));
	AWAIT(!can_signal_a_worker(OTHER_USER));
	forbid_directories();
	EXPECT_EQ(-EACCES, raw_call(RING, CALL(openat, AT_FDCWD, PTR("/"), O_RDONLY)));
}

/* A process that has the scanner watch its ring, and does nothing more. */
static pid_t start_watched(int ready[2])
{
	pid_t child = fork();
	struct raw ring;
	char byte;

	if (!child) {
		raw_open(&ring, MEMSC_RING_WATCHED, 64);
		raw_call(&ring, CALL(write, ready[1], PTR("x"), 1));
		for (;;)
			pause();
	}
	if (read(ready[0], &byte, 1) != 1)
		abort();
	return child;
}

TEST_F(footprint, the_scanners_time_is_the_cgroups_and_ends_when_that_is_frozen)
{
	pid_t scanning = scanner(), child;
	long used_us;

	dedicate_cores("1");
	child = start_watched(self->pipe);
	write_file(ROOT "cgroup.procs", "0");
	used_us = read_number(GROUP "cpu.stat", "usage_usec");
	AWAIT(read_number(GROUP "cpu.stat", "usage_usec") > used_us + 200000);

	write_file(GROUP "cgroup.freeze", "1");
	for (unsigned long long before = 0; before != ns_on_cpu(scanning); usleep(20000))
		before = ns_on_cpu(scanning);
	kill(child, SIGKILL);
}

static bool has_runner(struct raw *ring)
{
	pid_t workers[8];

	for (int i = list_workers(workers, ARRAY_SIZE(workers)); i--;)
		if (atoi(first_line("/proc/%d/comm", workers[i]) + strlen("memsc-wrk/")) !=
		    ring->control->core)
			return true;
	return false;
}

static bool all_workers_sleep(void)
{
	pid_t workers[8];

	for (int i = list_workers(workers, ARRAY_SIZE(workers)); i--;)
		if (task_state(workers[i]) != 'S')
			return false;
	return true;
}

TEST_F(footprint, at_the_limit_on_workers_an_idle_runner_becomes_the_spare)
{
	cpu_set_t both = { { 3 } };

	/* No runner starts on the core of a ring's owner. */
	raw_unmap(ORDERED);
	ASSERT_EQ(0, sched_setaffinity(0, sizeof(both), &both));
	dedicate_cores("0-1");
	set_parameter(max_workers, 3);
	ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	AWAIT(count_workers() == 2);
	while (!has_runner(RING)) {
		raw_run_backlog(RING, 16);
	}
	raw_post(RING, CALL(nanosleep, PTR(&for_ever)));
	/* A runner that is still awake could make the next call itself. */
	AWAIT(count_blocked_workers("nanosleep") && all_workers_sleep());
	EXPECT_EQ(getpid(), raw_result(RING, raw_post_async(RING, CALL(getpid))));
	EXPECT_FALSE(has_runner(RING));
}

TEST_HARNESS_MAIN
