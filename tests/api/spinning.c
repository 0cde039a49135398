// SPDX-License-Identifier: MIT
/* Rings with MEMSC_SPIN. */
#include "cores.h"
#include "filter.h"
#include "support.h"

static volatile sig_atomic_t entries;

static void on_entry(int)
{
	entries++;
}

TEST(the_owner_never_enters_the_kernel_to_wait_or_to_wake_a_worker)
{
	struct channel pipe = make_pipe();
	struct memsc_counters after;
	pid_t parent = getppid();
	memsc_idx blocked;
	char byte;

	pin_to(0);
	signal(SIGSYS, on_entry);
	filter_call(SYS_sched_yield, SECCOMP_RET_TRAP, SECCOMP_RET_ALLOW);
	ASSERT_EQ(0, memsc_register_flags(MEMSC_SPIN));
	for (int i = 0; i < 3; i++) {
		usleep(20000);
		EXPECT_EQ(parent, CALL(getppid));
		usleep(20000);
		EXPECT_EQ(parent, ASYNC(getppid));
	}
	EXPECT_EQ(0, CALL(nanosleep, milliseconds(20), NULL));
	blocked = memsc_add_async(SYS_read, pipe.in, &byte, 1L);
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_any_for(20 * MS));
	put(pipe.out, "x");
	EXPECT_EQ(1, memsc_retval(blocked));

	after = counters();
	EXPECT_EQ(8UL, after.served);
	EXPECT_EQ(0UL, after.doorbells + after.sleeps + after.yields + after.trapped);
	EXPECT_EQ(0, entries);
}

TEST(other_rings_still_sleep)
{
	struct memsc_ring *ring;

	pin_to(0);
	ASSERT_EQ(0, memsc_ring_create_flags(&ring, 0, MEMSC_BACKEND_AUTO, MEMSC_SPIN));
	while (!counters().sleeps)
		ASSERT_EQ(0, CALL(nanosleep, milliseconds(20), NULL));
	EXPECT_EQ(0, memsc_ring_destroy(ring));
}

TEST(a_real_time_owner_on_its_workers_core_sleeps)
{
	const struct sched_param priority = { .sched_priority = 1 };

	dedicate_cores("1");
	pin_to(1);
	ASSERT_EQ(0, memsc_register_flags(MEMSC_SPIN));
	MUST(sched_setscheduler(0, SCHED_FIFO, &priority));
	EXPECT_EQ(getppid(), CALL(getppid));
	EXPECT_EQ(1UL, counters().served);
	EXPECT_LT(0UL, counters().sleeps);
	dedicate_usual_cores();
}

TEST(a_bounced_call_that_blocks_still_ends)
{
	struct channel terminal = make_terminal();
	memsc_idx call;
	char line[4];

	pin_to(0);
	ASSERT_EQ(0, memsc_register_flags(MEMSC_SPIN));
	call = memsc_add(SYS_read, terminal.in, line, sizeof(line));
	while (!bounces("file"))
		EXPECT_BLOCKED(call);
	put(terminal.out, "x\n");
	EXPECT_EQ(2, memsc_retval(call));
}

TEST(it_needs_the_module_and_a_new_ring)
{
	struct memsc_ring *ring;

	EXPECT_EQ(-EINVAL, memsc_register_flags(MEMSC_SPIN << 1));
	EXPECT_EQ(-EINVAL, memsc_ring_create_flags(&ring, 0, MEMSC_BACKEND_AUTO, MEMSC_SPIN << 1));
	EXPECT_EQ(-EOPNOTSUPP, memsc_ring_create_flags(&ring, 0, MEMSC_BACKEND_THREAD, MEMSC_SPIN));
	setenv("MEMSC_BACKEND", "trap", 1);
	EXPECT_EQ(-EOPNOTSUPP, memsc_register_flags(MEMSC_SPIN));
	unsetenv("MEMSC_BACKEND");

	ASSERT_EQ(0, memsc_register());
	EXPECT_EQ(-EEXIST, memsc_register_flags(MEMSC_SPIN));
	memsc_unregister();
	EXPECT_EQ(0, memsc_register_flags(MEMSC_SPIN));
	EXPECT_EQ(0, memsc_register_flags(MEMSC_SPIN));
	EXPECT_EQ(0, memsc_register());
}

TEST_HARNESS_MAIN
