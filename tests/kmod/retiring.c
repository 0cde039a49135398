// SPDX-License-Identifier: MIT
/* MEMSC_IOC_RETIRE returns once the workers that it can be rid of have left the thread group. */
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

TEST_HARNESS_MAIN
