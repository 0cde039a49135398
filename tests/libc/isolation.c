// SPDX-License-Identifier: MIT
/* MEMSC_WAIT=spin keeps a thread out of the kernel. */
#define SETTING "MEMSC_WAIT=spin"
#include "routed.h"

#include "traps.h"

TEST_F(isolated, a_blocking_call_is_forwarded_without_a_trap)
{
	expect_blocking_call_without_trap(_metadata, self->traps);
}

TEST_F(isolated, a_call_after_a_long_pause_needs_no_trap)
{
	volatile bool *later = act_later(-1);
	long before = count_traps(self->traps);

	while (!*later)
		;
	make_calls(100);
	EXPECT_EQ(0, traps_since(self->traps, before));
	EXPECT_EQ(100, counted(MEMSC_FORWARDED));
}

/* musl counts only the CPUs that the thread may use, so ask before moving it. */
static int workers_core(void)
{
	return sysconf(_SC_NPROCESSORS_CONF) - 1;
}

static long calls_forwarded_on(int cpu)
{
	keep_to_cpu(cpu);
	start_counting();
	make_calls(200);
	return counted(MEMSC_FORWARDED);
}

static long become_real_time(void)
{
	return syscall(SYS_sched_setscheduler, 0, SCHED_FIFO,
		       &(struct sched_param){ .sched_priority = 1 });
}

TEST(a_thread_that_shares_the_workers_core_still_gets_on)
{
	EXPECT_EQ(200, calls_forwarded_on(workers_core()));
}

TEST(a_real_time_thread_on_the_workers_core_lets_it_run)
{
	int core = workers_core();

	keep_to_cpu(core);
	ASSERT_EQ(0, become_real_time());
	EXPECT_EQ(200, calls_forwarded_on(core));
}

#ifdef __x86_64__
TEST(a_real_time_thread_that_moves_to_the_workers_core_lets_it_run)
{
	int core = workers_core();

	ASSERT_EQ(0, become_real_time());
	EXPECT_EQ(200, calls_forwarded_on(0));
	EXPECT_EQ(200, calls_forwarded_on(core));
}
#endif

TEST_HARNESS_MAIN
