// SPDX-License-Identifier: MIT
/* Waiting for a futex, and waking one. */
#include <linux/futex.h>
#include <sys/mman.h>

#include "conformance.h"

static unsigned int word;

static long wake(unsigned int *address, int command, unsigned int bits)
{
	return syscall(SYS_futex, address, command, 1, NULL, NULL, bits);
}

TEST_F(api, a_posted_wait_ends_when_a_trap_wakes_it)
{
	memsc_idx ordered = memsc_add(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL);
	memsc_idx masked =
		memsc_add_async(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, 0, NULL, NULL, 2);

	EXPECT_BLOCKED(ordered);
	AWAIT(wake(&word, FUTEX_WAKE_BITSET_PRIVATE, 1));
	EXPECT_EQ(0, memsc_retval(ordered));
	EXPECT_BLOCKED(masked);
	AWAIT(wake(&word, FUTEX_WAKE_PRIVATE, 0));
	EXPECT_EQ(0, memsc_retval(masked));
}

TEST_F(api, a_posted_wake_reaches_another_process)
{
	unsigned int *shared =
		mmap(NULL, 4, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = MUST(fork());

	if (!child)
		_exit(syscall(SYS_futex, shared, FUTEX_WAIT, 0, NULL));
	AWAIT(MUST(ASYNC(futex, shared, FUTEX_WAKE, 1)));
	EXPECT_EQ(0, status_of(child));
}

TEST_F(api, a_wait_that_need_not_block_gives_a_traps_error_and_takes_no_helper)
{
	const struct timespec bad = { .tv_nsec = -1 };

	EXPECT_EQ(-EAGAIN, ASYNC(futex, &word, FUTEX_WAIT, 1, NULL));
	EXPECT_EQ(-EAGAIN, CALL(futex, &word, FUTEX_WAIT_PRIVATE, 1, milliseconds(1000)));
	EXPECT_EQ(-EINVAL, ASYNC(futex, &word, FUTEX_WAIT, 1, &bad));
	EXPECT_EQ(-EFAULT, ASYNC(futex, &word, FUTEX_WAIT, 1, 8L));
	EXPECT_EQ(-EFAULT, ASYNC(futex, NULL, FUTEX_WAIT, 0, NULL));
	EXPECT_EQ(-EINVAL, ASYNC(futex, &word, FUTEX_WAIT_BITSET, 0, NULL, NULL, 0));
	EXPECT_EQ(0, ASYNC(futex, &word, FUTEX_WAKE, 1));
	if (variant->backend == MEMSC_BACKEND_TRAP) {
		EXPECT_TRUE(memsc_ready(memsc_add_async(SYS_futex, &word, FUTEX_WAIT, 1, NULL)));
		EXPECT_EQ(0, count_servers());
	}
}

TEST_F(api, a_wait_ends_by_its_own_timeout_by_the_rings_or_by_a_cancel)
{
	int64_t start = now();
	struct timespec until;
	memsc_idx waiting;

	EXPECT_EQ(-ETIMEDOUT, ASYNC(futex, &word, FUTEX_WAIT, 0, milliseconds(20)));
	EXPECT_GE(now() - start, 20 * MS);
	clock_gettime(CLOCK_REALTIME, &until);
	EXPECT_EQ(-ETIMEDOUT, ASYNC(futex, &word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0,
				    &until, NULL, FUTEX_BITSET_MATCH_ANY));
	EXPECT_EQ(-ETIME, memsc_retval(memsc_add_timed(MS, SYS_futex, &word, FUTEX_WAIT, 0, NULL)));

	waiting = memsc_add_async(SYS_futex, &word, FUTEX_WAIT, 0, milliseconds(1000000));
	EXPECT_BLOCKED(waiting);
	EXPECT_EQ(0, memsc_cancel(waiting));
	EXPECT_EQ(-ECANCELED, memsc_retval(waiting));
	EXPECT_EQ(0, wake(&word, FUTEX_WAKE, 0));
}

TEST_F(api, a_cancel_loses_no_wake_up)
{
	memsc_idx waiting = memsc_add_async(SYS_futex, &word, FUTEX_WAIT, 0, NULL);

	EXPECT_BLOCKED(waiting);
	AWAIT(wake(&word, FUTEX_WAKE, 0));
	EXPECT_EQ(0, memsc_cancel(waiting));
	EXPECT_EQ(0, memsc_retval(waiting));
}

TEST_F(api, other_commands_are_refused)
{
	const int commands[] = { FUTEX_LOCK_PI,	       FUTEX_UNLOCK_PI_PRIVATE, FUTEX_REQUEUE,
				 FUTEX_CMP_REQUEUE,    FUTEX_WAKE_OP_PRIVATE,	FUTEX_TRYLOCK_PI,
				 FUTEX_WAIT_REQUEUE_PI };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		EXPECT_EQ(-EOPNOTSUPP, memsc_add_async(SYS_futex, &word, commands[i], 0, NULL));
}

TEST_HARNESS_MAIN
