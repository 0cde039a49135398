// SPDX-License-Identifier: MIT
/* The patched musl under the default policy. */
#define SETTING "MEMSC_POLICY="
#include "routed.h"

#include <pthread.h>

TEST(a_short_program_touches_neither_device_nor_ring)
{
	start_counting();
	make_calls(200);
	EXPECT_EQ(200, counted(MEMSC_TRAP_STARTING));
	EXPECT_FALSE(device_is_open());
	EXPECT_EQ(1, count_threads());
}

/*
 * On a loaded machine the thread is right to rest most of the time, but never
 * for good. The share that a quiet one forwards is for the benchmarks to show.
 */
static void call_until(unsigned int outcome)
{
	start_counting();
	while (!counted(outcome))
		make_calls(100);
}

TEST(a_steady_stream_starts_a_worker)
{
	call_until(MEMSC_FORWARDED);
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
	call_until(MEMSC_FORWARDED);
	expect_fresh_child(_metadata);
}

TEST(forwarding_starts_after_root_is_dropped)
{
	ASSERT_EQ(0, setgid(65534));
	ASSERT_EQ(0, setuid(65534));
	ASSERT_EQ(-1, access("/dev/memsc", W_OK));
	call_until(MEMSC_FORWARDED);
}

TEST(forwarding_starts_in_a_root_without_the_device)
{
	ASSERT_EQ(0, chroot("/tmp"));
	ASSERT_EQ(-1, access("/dev/memsc", F_OK));
	call_until(MEMSC_FORWARDED);
}

static void *check_device(void *unused __attribute__((unused)))
{
	return (void *)device_is_open();
}

TEST(the_device_is_open_before_a_second_thread_runs)
{
	pthread_t thread;
	void *was_open;

	ASSERT_FALSE(device_is_open());
	ASSERT_EQ(0, pthread_create(&thread, NULL, check_device, NULL));
	ASSERT_EQ(0, pthread_join(thread, &was_open));
	EXPECT_NE(NULL, was_open);
}

TEST(sparse_calls_trap_until_they_are_dense_again)
{
	call_until(MEMSC_FORWARDED);
	start_counting();
	for (int i = 0; i < 100; i++) {
		usleep(3000);
		make_calls(1);
	}
	EXPECT_GT(counted(MEMSC_TRAP_SPARSE) + counted(MEMSC_BOUNCE_CROWDED), 50);
	call_until(MEMSC_FORWARDED);
}

TEST(calls_trap_while_no_core_is_to_spare)
{
	int hog_count = 2 * sysconf(_SC_NPROCESSORS_CONF);
	pid_t hogs[hog_count];

	call_until(MEMSC_FORWARDED);
	for (int i = 0; i < hog_count; i++) {
		ASSERT_GE((hogs[i] = fork()), 0);
		while (!hogs[i])
			;
	}
	call_until(MEMSC_BOUNCE_CROWDED);
	for (int i = 0; i < hog_count; i++) {
		kill(hogs[i], SIGKILL);
		waitpid(hogs[i], NULL, 0);
	}
	call_until(MEMSC_FORWARDED);
}

TEST_HARNESS_MAIN
