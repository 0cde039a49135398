// SPDX-License-Identifier: MIT
/* MEMSC_IOC_RETIRE returns once the workers that it can be rid of have left the thread group. */
#include <sys/ptrace.h>

#include "raw.h"

/* This changes nothing, and fails while the process has another thread. */
#define IS_ALONE() (unshare(CLONE_VM) == 0)

RING_FIXTURE(retiring)

TEST_F(retiring, afterwards_the_process_can_enter_a_user_namespace)
{
	char byte;
	unsigned int slot = raw_post(RING, CALL(read, self->pipe[0], PTR(&byte), 1));

	EXPECT_EQ(-EBUSY, raw_ioctl(RING, MEMSC_IOC_RETIRE, NULL));
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	ASSERT_EQ(1, raw_result(RING, slot));
	ASSERT_EQ(-1, unshare(CLONE_NEWUSER));

	ASSERT_EQ(0, raw_ioctl(RING, MEMSC_IOC_RETIRE, NULL));
	ASSERT_EQ(0, unshare(CLONE_NEWUSER));
	EXPECT_EQ(NOBODY, raw_call(RING, CALL(geteuid)));
}

TEST_F(retiring, is_refused_however_far_a_worker_has_got_with_a_call)
{
	for (int i = 0; i < 1000; i++) {
		char byte;
		unsigned int slot = raw_post(RING, CALL(read, self->pipe[0], PTR(&byte), 1));

		ASSERT_EQ(-EBUSY, raw_ioctl(RING, MEMSC_IOC_RETIRE, NULL));
		ASSERT_EQ(1, write(self->pipe[1], "x", 1));
		ASSERT_EQ(1, raw_result(RING, slot));
	}
}

TEST_F(retiring, waits_for_a_worker_whose_call_has_just_ended)
{
	struct raw batch;
	char byte;

	/* Its call stays in flight, but needs no worker. */
	raw_open(&batch, MEMSC_RING_UNORDERED | MEMSC_RING_SHARED | MEMSC_RING_BATCH, 64);
	raw_post_async(&batch, CALL(read, self->pipe[0], PTR(&byte), 1));
	ASSERT_EQ(0, raw_enter(&batch, 0, 0));

	/* Where the kernel preempts, this thread takes the core from the worker that wakes it. */
	pin_to(1);
	ASSERT_EQ(0, sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	for (int i = 0; i < 50; i++) {
		unsigned int slot = raw_post_async(RING, CALL(getpid));

		ASSERT_EQ(0, raw_enter(RING, MEMSC_ENTER_WAIT_SLOT, slot));
		ASSERT_EQ(0, raw_ioctl(RING, MEMSC_IOC_RETIRE, NULL));
		ASSERT_TRUE(IS_ALONE());
		ASSERT_EQ(getpid(), raw_result(RING, slot));
	}
}

TEST_F(retiring, waits_for_the_calls_of_a_destroyed_ring)
{
	for (int i = 0; i < 20; i++) {
		struct raw ring;

		raw_open_on(&ring, RING->fd, MEMSC_RING_UNORDERED, 64);
		for (int call = 0; call < 3; call++)
			raw_post_async(&ring, CALL(nanosleep, PTR(&for_ever)));
		AWAIT(count_blocked_workers("nanosleep") == 3);
		raw_unmap(&ring);
		ASSERT_EQ(0, raw_ioctl(RING, MEMSC_IOC_RETIRE, NULL));
		ASSERT_TRUE(IS_ALONE());
	}
}

static void *retire(void *ring)
{
	return (void *)raw_ioctl(ring, MEMSC_IOC_RETIRE, NULL);
}

TEST_F(retiring, does_not_wait_for_a_call_that_another_thread_has_left_behind)
{
	for (int ordered = 0; ordered < 2; ordered++) {
		unsigned int slot = raw_post_on(RING, ordered ? MEMSC_ORDERED : MEMSC_UNORDERED,
						CALL(nanosleep, PTR(&for_ever)));
		unsigned int board = RING->control->board;

		/* The ring moves to other workers, and the call stays with its own. */
		AWAIT(count_blocked_workers("nanosleep") == 1);
		ASSERT_EQ(0, unshare(CLONE_NEWUTS));
		ASSERT_EQ(BOUNCED(CONTEXT), raw_result(RING, raw_post_async(RING, CALL(getpid))));
		ASSERT_EQ(0, raw_enter(RING, 0, 0));
		ASSERT_NE(board, RING->control->board);

		EXPECT_EQ(0, (long)run_thread(retire, RING));
		EXPECT_EQ(MEMSC_POSTED, raw_state(RING, slot));
		raw_request(RING, MEMSC_IOC_CANCEL, slot);
		raw_spin(RING, slot);
	}
}

#define RACES 400

static struct {
	struct raw ring;
	unsigned int begun, posted; /* rounds */
	unsigned int slot, delay, needs;
} race;

static void *post_in_each_race(void *unused __attribute__((unused)))
{
	pin_to(1);
	for (unsigned int round = 1; round <= RACES; round++) {
		while (LOAD(race.begun) != round)
			sched_yield();
		for (volatile unsigned int i = 0; i < race.delay; i++)
			;
		__atomic_store_n(&race.ring.entries[race.slot].state, MEMSC_POSTED,
				 __ATOMIC_SEQ_CST);
		race.needs = LOAD(race.ring.control->needs);
		__atomic_store_n(&race.posted, round, __ATOMIC_SEQ_CST);
	}
	return NULL;
}

/* The poster's delay homes in on the moment at which the ring loses its workers. */
TEST_F(retiring, strands_no_call_that_another_thread_posts_on_a_shared_ring)
{
	unsigned int refused = 0;
	pthread_t poster;

	set_parameter(poll_us, 0);
	set_parameter(scan_us, 0);
	pin_to(0);
	raw_open(&race.ring, MEMSC_RING_UNORDERED | MEMSC_RING_SHARED, 64);
	ASSERT_EQ(0, pthread_create(&poster, NULL, post_in_each_race, NULL));
	for (unsigned int round = 1; round <= RACES; round++) {
		long result;

		ASSERT_EQ(0, raw_enter(&race.ring, 0, 0));
		AWAIT(LOAD(raw_board(&race.ring)->doorbell));
		race.slot = raw_fill(&race.ring, MEMSC_UNORDERED, CALL(getpid));
		__atomic_store_n(&race.begun, round, __ATOMIC_SEQ_CST);
		result = raw_ioctl(RING, MEMSC_IOC_RETIRE, NULL);
		AWAIT(LOAD(race.posted) == round);

		if (result) {
			ASSERT_EQ(-EBUSY, result);
			race.delay += race.delay / 16 + 16;
			refused++;
		} else {
			ASSERT_TRUE(race.needs & MEMSC_NEED_ENTER);
			race.delay -= race.delay / 16;
		}
		ASSERT_EQ(0, raw_enter(&race.ring, 0, 0));
		ASSERT_EQ(getpid(), raw_result(&race.ring, race.slot));
	}
	pthread_join(poster, NULL);
	TH_LOG("%u of %u were refused", refused, RACES);
}

TEST_F(retiring, waits_for_a_tracer_to_reap_the_worker)
{
	pid_t workers[8], tracer;
	char byte;

	ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	ASSERT_LT(0, list_workers(workers, ARRAY_SIZE(workers)));
	tracer = fork();
	if (!tracer) {
		if (ptrace(PTRACE_SEIZE, workers[0], 0, 0) || write(self->pipe[1], "x", 1) != 1)
			abort();
		AWAIT(task_state(workers[0]) == 'Z' && task_state(getppid()) == 'S');
		_exit(waitpid(workers[0], NULL, __WALL) != workers[0]);
	}
	ASSERT_EQ(1, read(self->pipe[0], &byte, 1));
	ASSERT_EQ(0, raw_ioctl(RING, MEMSC_IOC_RETIRE, NULL));
	EXPECT_TRUE(IS_ALONE());
	EXPECT_EQ(0, wait_status(tracer));
}

TEST_HARNESS_MAIN
