// SPDX-License-Identifier: MIT
/* For test_three_cpus.py, in a guest of five CPUs of which 2 to 4 are isolated, and so dedicated. */
#include <sys/stat.h>

#include "../kmod/raw.h"

#define GROUP "/sys/fs/cgroup/placed/"

FIXTURE(placement)
{
	struct raw ring;
};

FIXTURE_SETUP(placement)
{
	write_file("/sys/fs/cgroup/cgroup.subtree_control", "+cpuset +cpu");
	ASSERT_EQ(0, mkdir(GROUP, 0755));
}

FIXTURE_TEARDOWN_PARENT(placement)
{
	reset_parameters();
	AWAIT(!rmdir(GROUP));
}

/* Makes a call, and returns the core that the ring has afterwards. */
static int core_of(struct raw *ring)
{
	if (raw_call(ring, CALL(getpid)) != getpid())
		errx(1, "a call was not served");
	return LOAD(ring->control->core);
}

/* Another process that is pinned to @cpu and has a ring, until it is killed. */
static pid_t start_owner(int cpu, unsigned int flags)
{
	pid_t child = fork();
	struct raw ring;

	if (!child) {
		pin_to(cpu);
		raw_open(&ring, flags, 64);
		raise(SIGSTOP);
		_exit(0);
	}
	waitpid(child, NULL, WUNTRACED);
	return child;
}

static void stop_owner(pid_t child)
{
	kill(child, SIGKILL);
	wait_status(child);
}

TEST_F(placement, no_ring_gets_the_core_of_its_owner)
{
	pin_to(2);
	for (int i = 0; i < 6; i++) {
		raw_open(RING, 0, 64);
		EXPECT_LT(2, core_of(RING));
	}
}

TEST_F(placement, not_even_if_the_others_have_spinning_owners)
{
	pid_t others[] = { start_owner(3, MEMSC_RING_WATCHED), start_owner(4, MEMSC_RING_WATCHED) };

	pin_to(2);
	raw_open(RING, 0, 64);
	EXPECT_LT(2, core_of(RING));
	stop_owner(others[0]);
	stop_owner(others[1]);
}

TEST_F(placement, a_ring_leaves_the_core_to_which_its_owner_moves)
{
	raw_open(RING, 0, 64);
	for (int i = 0; i < 4; i++) {
		int core = core_of(RING);

		pin_to(core);
		ASSERT_EQ(0, raw_enter(RING, 0, 0));
		EXPECT_NE(core, core_of(RING));
		EXPECT_LT(0, RING->control->spins);
	}
}

TEST_F(placement, also_if_the_owner_has_no_cause_to_enter)
{
	int core;

	raw_open(RING, MEMSC_RING_WATCHED, 64);
	core = core_of(RING);
	pin_to(core);
	while (core_of(RING) == core)
		;
}

TEST_F(placement, rings_keep_off_the_cores_of_other_owners)
{
	pid_t other = start_owner(3, MEMSC_RING_WATCHED);

	pin_to(2);
	for (int i = 0; i < 4; i++) {
		raw_open(RING, MEMSC_RING_WATCHED, 64);
		EXPECT_EQ(4, core_of(RING));
	}
	stop_owner(other);
	raw_open(RING, 0, 64);
	EXPECT_EQ(3, core_of(RING));
}

TEST_F(placement, with_no_free_core_a_ring_avoids_the_owner_that_spins)
{
	pid_t others[] = { start_owner(3, MEMSC_RING_WATCHED), start_owner(4, 0) };
	unsigned long doorbells;

	pin_to(2);
	raw_open(RING, MEMSC_RING_WATCHED, 64);
	EXPECT_EQ(4, core_of(RING));
	doorbells = RING->doorbells;
	for (int i = 0; i < 10; i++) {
		usleep(2000);
		EXPECT_EQ(4, core_of(RING));
	}
	EXPECT_EQ(doorbells, RING->doorbells);
	stop_owner(others[0]);
	stop_owner(others[1]);
}

TEST_F(placement, a_ring_makes_way_for_an_owner_that_comes_later)
{
	pid_t other;
	int core;

	pin_to(2);
	raw_open(RING, MEMSC_RING_WATCHED, 64);
	core = core_of(RING);
	other = start_owner(core, MEMSC_RING_WATCHED);
	while (core_of(RING) == core)
		;
	EXPECT_EQ(3 + 4 - core, core_of(RING));
	stop_owner(other);
}

TEST_F(placement, no_runner_starts_on_the_core_of_an_owner)
{
	pid_t workers[16];
	bool runner = false;

	pin_to(2);
	raw_open(RING, MEMSC_RING_UNORDERED, 128);
	while (!runner) {
		raw_run_backlog(RING, 32);
		for (int i = list_workers(workers, ARRAY_SIZE(workers)); i--;) {
			int cpu = atoi(first_line("/proc/%d/comm", workers[i]) +
				       strlen("memsc-wrk/"));

			ASSERT_NE(2, cpu);
			runner |= cpu != RING->control->core;
		}
	}
}

TEST_F(placement, an_owner_on_an_isolated_cpu_is_polled_for_after_a_lone_call)
{
	set_parameter(poll_us, 1000000);
	raw_open(RING, MEMSC_RING_ADAPTIVE, 64);
	core_of(RING);
	EXPECT_EQ(50, RING->control->gap_us);
	pin_to(2);
	await_polling(RING);
	ASSERT_EQ(0, raw_enter(RING, 0, 0));
	EXPECT_EQ(0, RING->control->gap_us);
}

TEST_F(placement, so_is_one_in_an_isolated_partition)
{
	write_file(GROUP "cpuset.cpus", "1");
	write_file(GROUP "cpuset.cpus.partition", "isolated");
	write_file(GROUP "cgroup.procs", "0");
	raw_open(RING, MEMSC_RING_ADAPTIVE, 64);
	core_of(RING);
	EXPECT_EQ(0, RING->control->gap_us);
}

static __u64 cpu_ns(void)
{
	return clock() * (1000000000ULL / CLOCKS_PER_SEC);
}

TEST_F(placement, a_quota_with_room_for_a_poller_allows_one_until_it_runs_out)
{
	__u64 used;

	pin_to(0);
	set_parameter(poll_us, 1000000);
	write_file(GROUP "cpu.max", "2000000 1000000");
	write_file(GROUP "cgroup.procs", "0");
	raw_open(RING, 0, 64);
	await_polling(RING);

	write_file(GROUP "cpu.max", "1000 10000");
	for (__u64 until = cpu_ns() + 20000000; cpu_ns() < until;)
		;
	write_file(GROUP "cpu.max", "2000000 1000000");
	used = cpu_ns();
	for (int i = 0; i < 10; i++) {
		core_of(RING);
		AWAIT(LOAD(RING->control->needs));
	}
	EXPECT_GT(500000000, cpu_ns() - used);
}

TEST_HARNESS_MAIN
