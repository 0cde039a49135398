// SPDX-License-Identifier: MIT
/* MEMSC_SPIN_CPUS keeps the threads on those CPUs out of the kernel, and leaves the others idle. */
#define SETTING "MEMSC_SPIN_CPUS=0"
#include "routed.h"

#include <pthread.h>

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
