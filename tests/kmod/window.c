// SPDX-License-Identifier: MIT
/* For how long workers and the scanner poll: by the traffic, and under a CPU quota. */
#include <sys/stat.h>

#include "raw.h"

#define OUTER "/sys/fs/cgroup/outer/"
#define INNER OUTER "inner/"

/* Of the second for which each tier would otherwise poll after every call. */
#define LITTLE_NS 500000000ULL

FIXTURE(window)
{
	struct raw adaptive, steady;
};

FIXTURE_SETUP(window)
{
	pin_to(0);
	set_parameter(poll_us, 1000000);
	set_parameter(scan_us, 1000000);
	write_file("/sys/fs/cgroup/cgroup.subtree_control", "+cpu");
	ASSERT_EQ(0, mkdir(OUTER, 0755));
	write_file(OUTER "cgroup.subtree_control", "+cpu");
	ASSERT_EQ(0, mkdir(INNER, 0755));
	write_file(INNER "cgroup.procs", "0");
	raw_open(&self->adaptive, MEMSC_RING_UNORDERED | MEMSC_RING_ADAPTIVE, 128);
	raw_open(&self->steady, MEMSC_RING_UNORDERED, 128);
}

FIXTURE_TEARDOWN_PARENT(window)
{
	reset_parameters();
	AWAIT(!rmdir(INNER));
	AWAIT(!rmdir(OUTER));
}

static unsigned long long workers_ns(void)
{
	unsigned long long sum = 0;
	pid_t workers[8];

	for (int i = list_workers(workers, ARRAY_SIZE(workers)); i--;)
		sum += ns_on_cpu(workers[i]);
	return sum;
}

static void call(struct raw *ring, int stream)
{
	if (raw_result(ring, raw_post_on(ring, stream, CALL(getpid))) != getpid())
		errx(1, "a call was not served");
}

TEST_F(window, nothing_polls_after_a_lone_call)
{
	unsigned long long scanned = ns_on_cpu(scanner());

	for (int i = 0; i < 20; i++) {
		call(&self->adaptive, i % MEMSC_STREAMS);
		AWAIT(LOAD(raw_board(&self->adaptive)->doorbell));
		usleep(2000);
	}
	EXPECT_EQ(20, self->adaptive.doorbells);
	EXPECT_GT(LITTLE_NS, workers_ns());
	EXPECT_EQ(scanned, ns_on_cpu(scanner()));
	EXPECT_EQ(50, self->adaptive.control->gap_us);
}

/* Any other task on the core ends the polling early, so these repeat until none has. */
TEST_F(window, the_second_call_of_a_burst_brings_polling_back)
{
	set_parameter(poll_us, 100000);
	set_parameter(scan_us, 0);
	set_parameter(gap_us, 50000);
	call(&self->adaptive, MEMSC_ORDERED);
	do {
		AWAIT(LOAD(raw_board(&self->adaptive)->doorbell));
		usleep(200000);
		self->adaptive.doorbells = 0;
		for (int i = 0; i < 20; i++) {
			call(&self->adaptive, MEMSC_ORDERED);
			usleep(1000);
		}
	} while (self->adaptive.doorbells > 2);
}

TEST_F(window, dense_traffic_keeps_it_open_across_a_long_gap)
{
	set_parameter(gap_us, 5000);
	do {
		for (int i = 0; i < 1000; i++)
			call(&self->adaptive, MEMSC_ORDERED);
		usleep(20000);
	} while (LOAD(self->adaptive.control->needs));
}

TEST_F(window, a_ring_without_the_flag_is_polled_after_a_lone_call)
{
	call(&self->adaptive, MEMSC_ORDERED);
	await_polling(&self->steady);
	EXPECT_EQ(0, self->steady.control->gap_us);

	raw_unmap(&self->steady);
	for (int i = 0; i < 5; i++) {
		call(&self->adaptive, MEMSC_ORDERED);
		AWAIT(LOAD(raw_board(&self->adaptive)->doorbell));
	}
	EXPECT_GT(2 * LITTLE_NS, workers_ns());
}

TEST_F(window, under_a_quota_further_up_only_the_scanner_polls)
{
	write_file(OUTER "cpu.max", "150000 100000");
	for (int i = 0; i < 20; i++) {
		call(&self->steady, i % MEMSC_STREAMS);
		AWAIT(LOAD(self->steady.control->needs));
	}
	EXPECT_GT(LITTLE_NS, workers_ns());
	do {
		call(&self->steady, MEMSC_ORDERED);
		AWAIT(LOAD(self->steady.control->needs));
		usleep(10000);
	} while (LOAD(raw_board(&self->steady)->doorbell));
}

TEST_F(window, under_a_quota_dense_traffic_earns_no_polling)
{
	unsigned long long scanned = ns_on_cpu(scanner()), worked;

	set_parameter(gap_us, 5000);
	write_file(INNER "cpu.max", "150000 100000");
	for (int i = 0; i < 2000; i++)
		call(&self->adaptive, MEMSC_ORDERED);
	worked = workers_ns();
	AWAIT(LOAD(raw_board(&self->adaptive)->doorbell));
	EXPECT_GT(LITTLE_NS, workers_ns() - worked + ns_on_cpu(scanner()) - scanned);
}

TEST_F(window, a_quota_that_covers_the_machine_changes_nothing)
{
	write_file(OUTER "cpu.max", "200000 100000");
	await_polling(&self->steady);
}

TEST_HARNESS_MAIN
