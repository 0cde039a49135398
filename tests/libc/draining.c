// SPDX-License-Identifier: MIT
/* Closing the gate for all threads, apart from any filter. */
#include <kselftest_harness.h>
#include <pthread.h>

/* A lost wake-up then fails the test. */
#define DRAIN_SECONDS 3600
#include "gate.c"

#define THREADS 3

static unsigned long no_epoch;
unsigned long *memsc_epoch_word = &no_epoch;

int memsc_filters_query(void)
{
	return 1;
}

enum memsc_verdict memsc_filters_verdict(unsigned int purpose __attribute__((unused)))
{
	return MEMSC_ALLOWED;
}

static pthread_barrier_t all_inside;
static int leaving;

static void *leave_once_awaited(void *unused)
{
	if (!memsc_gate_enter())
		abort();
	pthread_barrier_wait(&all_inside);
	while (!(__atomic_load_n(&inside, __ATOMIC_SEQ_CST) & HAS_WAITER))
		sched_yield();
	__atomic_add_fetch(&leaving, 1, __ATOMIC_SEQ_CST);
	memsc_gate_leave();
	return unused;
}

TEST(the_last_thread_to_leave_wakes_the_one_that_closes)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&all_inside, NULL, THREADS + 1);
	for (int round = 1; round <= 50; round++) {
		for (int i = 0; i < THREADS; i++)
			ASSERT_EQ(0, pthread_create(&threads[i], NULL, leave_once_awaited, NULL));
		pthread_barrier_wait(&all_inside);
		ASSERT_TRUE(memsc_gate_close(true));
		ASSERT_EQ(round * THREADS, leaving);
		ASSERT_EQ(0, inside);
		ASSERT_FALSE(memsc_gate_enter() || memsc_gate_enter_with_ring());
		memsc_gate_reopen(true);
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
	}
}

TEST_HARNESS_MAIN
