// SPDX-License-Identifier: MIT
/* Which waits offer their CPU to other tasks while they spin. */
#include "cores.h"
#include "filter.h"
#include "support.h"

static volatile sig_atomic_t yields_seen;

static void on_yield(int)
{
	yields_seen++;
}

FIXTURE(spinning)
{
	memsc_idx read;
	char byte;
};

/* A wait does not spin at all on the worker's core, or while nothing polls. A spinning ring sees to that. */
FIXTURE_SETUP(spinning)
{
	struct memsc_ring *watched;

	/* Both rings must have the same poller. */
	dedicate_cores("1");
	pin_to(0);
	MUST(memsc_ring_create_flags(&watched, 0, MEMSC_BACKEND_AUTO, MEMSC_SPIN));
	ASSERT_EQ(MEMSC_BACKEND_KMOD, memsc_get_backend());
	self->read = MUST(memsc_add_async(SYS_read, make_pipe().in, &self->byte, 1L));
	/* Unordered calls start in order, so the read is parked and cannot bounce any more. */
	ASSERT_EQ(getppid(), ASYNC(getppid));
	signal(SIGSYS, on_yield);
	filter_call(SYS_sched_yield, SECCOMP_RET_TRAP, SECCOMP_RET_ALLOW);
}

FIXTURE_TEARDOWN(spinning)
{
	EXPECT_EQ((uint64_t)yields_seen, counters().yields);
	memsc_unregister();
}

TEST_F(spinning, a_wait_for_any_unordered_call_yields_and_then_sleeps)
{
	uint64_t sleeps = counters().sleeps;

	/* Each yield costs a signal here, so a slow machine needs a longer wait to get through them. */
	for (long timeout = 10 * MS; !yields_seen || counters().sleeps == sleeps; timeout *= 2)
		ASSERT_EQ(-ETIMEDOUT, memsc_wait_any_for(timeout));
}

TEST_F(spinning, other_waits_and_a_poll_do_not_yield)
{
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_for(self->read, 10 * MS));
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_all_for(10 * MS));
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_any_for(0));
	EXPECT_EQ(0, yields_seen);
}

TEST_HARNESS_MAIN
