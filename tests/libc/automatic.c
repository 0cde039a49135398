// SPDX-License-Identifier: MIT
/* The patched musl under the default policy, on a machine whose CPU 0 is isolated. */
#define SETTING "MEMSC_ISOLATED_CPUS=0"
#include "routed.h"

TEST(an_unconfined_thread_touches_neither_device_nor_ring)
{
	start_counting();
	make_calls(20000);
	EXPECT_EQ(20000, counted(MEMSC_TRAP_UNCONFINED));
	EXPECT_EQ(0, trigger_pages());
	EXPECT_EQ(1, count_threads());
}

/*
 * On a loaded machine the thread is right to back off most of the time, but
 * never for good. The share that a quiet one forwards is for the benchmarks to show.
 */
static void call_until(unsigned int outcome)
{
	start_counting();
	while (!counted(outcome))
		make_calls(100);
}

TEST(a_confined_thread_starts_a_worker)
{
	keep_to_cpu(0);
	call_until(MEMSC_FORWARDED);
	EXPECT_GT(count_threads(), 1);
}

TEST(a_forked_child_makes_its_own_ring)
{
	pid_t child;
	int status;

	keep_to_cpu(0);
	call_until(MEMSC_FORWARDED);
	child = fork();
	if (!child) {
		call_until(MEMSC_FORWARDED);
		_exit(count_threads() == 1);
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);
}

TEST(forwarding_starts_after_root_is_dropped)
{
	keep_to_cpu(0);
	ASSERT_EQ(0, setgid(65534));
	ASSERT_EQ(0, setuid(65534));
	ASSERT_EQ(-1, access("/dev/memsc", W_OK));
	call_until(MEMSC_FORWARDED);
}

TEST(forwarding_starts_in_a_root_without_the_device)
{
	keep_to_cpu(0);
	ASSERT_EQ(0, chroot("/tmp"));
	ASSERT_EQ(-1, access("/dev/memsc", F_OK));
	call_until(MEMSC_FORWARDED);
}

TEST(sparse_calls_are_forwarded_too)
{
	keep_to_cpu(0);
	call_until(MEMSC_FORWARDED);
	start_counting();
	while (counted(MEMSC_FORWARDED) < 50) {
		usleep(10000);
		make_calls(1);
	}
	EXPECT_EQ(counted(MEMSC_BOUNCE_CROWDED), fell_back());
}

TEST(calls_trap_while_no_core_is_to_spare)
{
	pid_t hog;

	keep_to_cpu(1);
	ASSERT_GE((hog = fork()), 0);
	while (!hog)
		;
	keep_to_cpu(0);
	call_until(MEMSC_BOUNCE_CROWDED);
	kill(hog, SIGKILL);
	waitpid(hog, NULL, 0);
	call_until(MEMSC_FORWARDED);
}

TEST_HARNESS_MAIN
