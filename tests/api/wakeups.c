// SPDX-License-Identifier: MIT
/* Waking another thread's ring. */
#include "conformance.h"

#define RING memsc_thread_ring()
#define ROUNDS 2000

static void *wake_later(void *ring)
{
	usleep(20000);
	MUST(memsc_ring_wake(ring));
	return NULL;
}

TEST_F(api, wake_ups_are_counted_and_kept_until_expected)
{
	memsc_idx idx;

	EXPECT_EQ(0, memsc_ring_wake(RING));
	EXPECT_EQ(0, memsc_ring_wake(RING));
	EXPECT_EQ(2, memsc_retval(memsc_ring_expect_wake(RING)));
	idx = memsc_ring_expect_wake(RING);
	EXPECT_EQ(-EBUSY, memsc_ring_expect_wake(RING));
	EXPECT_BLOCKED(idx);
	EXPECT_EQ(0, memsc_cancel(idx));
	EXPECT_EQ(-ECANCELED, memsc_retval(idx));
	EXPECT_EQ(-EINVAL, memsc_ring_wake(NULL));
}

TEST_F(api, a_wake_up_ends_one_sleep_beside_other_calls)
{
	memsc_idx read = memsc_add_async(SYS_read, self->pipe.in, self->buffer, 1L);
	struct memsc_completion done;
	pthread_t waker;

	memsc_set_user(memsc_ring_expect_wake(RING), 7);
	pthread_create(&waker, NULL, wake_later, RING);
	ASSERT_EQ(1, memsc_reap(&done, 1, MEMSC_FOREVER));
	EXPECT_EQ(7UL, done.user);
	EXPECT_GE(3UL, counters().sleeps);
	pthread_join(waker, NULL);
	memsc_ring_expect_wake(RING);
	put(self->pipe.out, "x");
	EXPECT_EQ(1, memsc_retval(read));
}

TEST_F(api, a_wake_up_makes_the_descriptor_readable)
{
	int fd = MUST(memsc_fd());
	struct memsc_completion done;

	for (int i = 0; i < 3; i++) {
		memsc_ring_expect_wake(RING);
		ASSERT_EQ(0, memsc_reap(&done, 1, 0));
		EXPECT_FALSE(is_readable(fd, 0));
		in_thread(wake_later, RING);
		EXPECT_TRUE(is_readable(fd, 0));
		EXPECT_EQ(1, memsc_reap(&done, 1, 0));
	}
}

static struct memsc_ring *rings[2];

static void *answer(void *unused)
{
	rings[1] = RING;
	for (int i = 0; i < ROUNDS; i++) {
		MUST(memsc_ring_wake(rings[0]));
		MUST(memsc_retval(memsc_ring_expect_wake(RING)));
	}
	/* The ring ends with the thread, perhaps before its waker has returned. */
	return unused;
}

TEST_F(api, two_threads_lose_no_wake_up)
{
	pthread_t other;

	rings[0] = RING;
	pthread_create(&other, NULL, answer, NULL);
	for (int i = 0; i < ROUNDS; i++) {
		ASSERT_EQ(1, memsc_retval(memsc_ring_expect_wake(RING)));
		ASSERT_EQ(0, memsc_ring_wake(rings[1]));
	}
	pthread_join(other, NULL);
}

static void wake_own_ring(int)
{
	memsc_ring_wake(rings[0]);
}

TEST_F(api, a_signal_handler_can_wake_its_own_thread)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	memsc_idx idx = memsc_ring_expect_wake(RING);
	timer_t timer;

	rings[0] = RING;
	signal(SIGUSR1, wake_own_ring);
	MUST(timer_create(CLOCK_MONOTONIC, &event, &timer));
	MUST(timer_settime(timer, 0, &(struct itimerspec){ .it_value = *milliseconds(10) }, NULL));
	EXPECT_EQ(1, memsc_retval(idx));
}

TEST_F(api, a_forked_child_cannot_wake_its_parents_ring)
{
	struct memsc_ring *ring = RING;
	pid_t child = MUST(fork());

	if (!child)
		_exit(-memsc_ring_wake(ring));
	EXPECT_EQ(EPERM, WEXITSTATUS(status_of(child)));
}

TEST_HARNESS_MAIN
