// SPDX-License-Identifier: MIT
/* M:N threads with more run queues than a limit on threads leaves carriers. */
#define SETTING "MEMSC_THREADS=6"

#include <pthread.h>

#include "routed.h"

#define RELAYS 6
#define LAPS 3

static int pipes[RELAYS + 1][2];

static void *do_nothing(void *unused)
{
	return unused;
}

static void *relay(void *number)
{
	char byte;

	for (int lap = 0; lap < LAPS; lap++)
		if (read(pipes[(long)number][0], &byte, 1) != 1 || usleep(100) ||
		    write(pipes[(long)number + 1][1], &byte, 1) != 1)
			abort();
	return NULL;
}

TEST(run_queues_take_turns_on_the_carriers_that_there_are)
{
	pthread_t threads[RELAYS];
	char byte = 'x';

	for (int i = 0; i <= RELAYS; i++)
		ASSERT_EQ(0, pipe(pipes[i]));
	ASSERT_EQ(0, setuid(NOBODY));
	ASSERT_EQ(0, pthread_create(threads, NULL, do_nothing, NULL));
	ASSERT_EQ(0, pthread_join(threads[0], NULL));
	limit_threads(0);
	start_counting();
	for (long i = 0; i < RELAYS; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, relay, (void *)i));
	for (int lap = 0; lap < LAPS; lap++) {
		ASSERT_EQ(1, write(pipes[0][1], &byte, 1));
		ASSERT_EQ(1, read(pipes[RELAYS][0], &byte, 1));
	}
	for (int i = 0; i < RELAYS; i++)
		ASSERT_EQ(0, pthread_join(threads[i], NULL));
	EXPECT_LT(0, counted(MEMSC_FORWARDED) + counted(MEMSC_TRAP_BATCHED));
}

TEST_HARNESS_MAIN
