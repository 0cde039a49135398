// SPDX-License-Identifier: MIT
/* The patched musl under the default policy. */
#define SETTING "MEMSC_POLICY="
#include "routed.h"

#include <sched.h>

TEST(a_short_program_touches_neither_device_nor_ring)
{
	start_counting();
	make_calls(200);
	EXPECT_EQ(200, counted(MEMSC_TRAP_STARTING));
	EXPECT_FALSE(device_is_open());
	EXPECT_EQ(1, count_threads());
}

/* A loaded machine may make the thread rest, but never for good. */
static void reach_steady_forwarding(void)
{
	do {
		start_counting();
		make_calls(1000);
	} while (counted(MEMSC_FORWARDED) < 1000);
}

TEST(a_steady_stream_is_forwarded)
{
	reach_steady_forwarding();
	EXPECT_GT(count_threads(), 1);
}

static void expect_fresh_child(struct __test_metadata *_metadata)
{
	pid_t child = fork();
	int status;

	if (!child) {
		start_counting();
		make_calls(200);
		_exit(counted(MEMSC_TRAP_STARTING) != 200);
	}
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);
}

TEST(a_forked_child_starts_afresh)
{
	make_calls(200);
	expect_fresh_child(_metadata);
	reach_steady_forwarding();
	expect_fresh_child(_metadata);
}

TEST(sparse_calls_trap_until_they_are_dense_again)
{
	reach_steady_forwarding();
	start_counting();
	for (int i = 0; i < 100; i++) {
		usleep(3000);
		make_calls(1);
	}
	EXPECT_GT(counted(MEMSC_TRAP_SPARSE) + counted(MEMSC_BOUNCE_CROWDED), 50);
	reach_steady_forwarding();
}

TEST(calls_trap_while_no_core_is_to_spare)
{
	int hog_count = 2 * sysconf(_SC_NPROCESSORS_CONF);
	pid_t hogs[hog_count];

	reach_steady_forwarding();
	for (int i = 0; i < hog_count; i++) {
		ASSERT_GE((hogs[i] = fork()), 0);
		while (!hogs[i])
			;
	}
	do {
		start_counting();
		make_calls(1000);
	} while (counted(MEMSC_BOUNCE_CROWDED) < 1000);
	for (int i = 0; i < hog_count; i++) {
		kill(hogs[i], SIGKILL);
		waitpid(hogs[i], NULL, 0);
	}
	reach_steady_forwarding();
}

TEST_HARNESS_MAIN
