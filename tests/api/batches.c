// SPDX-License-Identifier: MIT
/* Preparing several calls, and submitting them together. */
#include "conformance.h"

#define BATCH 48

TEST_F(api, prepared_calls_keep_their_order_among_added_ones)
{
	int fd = make_file("log", "");
	unsigned int numbers[BATCH], log[BATCH + 1];
	memsc_idx calls[BATCH];

	for (unsigned int i = 0; i < BATCH; i++) {
		numbers[i] = i;
		calls[i] = (i % 7 ? memsc_prepare : memsc_add)(SYS_write, fd, &numbers[i], 4L);
	}
	memsc_submit();
	for (unsigned int i = 0; i < BATCH; i++)
		EXPECT_EQ(4, memsc_retval(calls[i]));
	ASSERT_EQ((long)sizeof(numbers), pread(fd, log, sizeof(log), 0));
	EXPECT_EQ(0, memcmp(numbers, log, sizeof(numbers)));
	EXPECT_EQ((uint64_t)BATCH, counters().served + counters().trapped);
}

TEST_F(api, one_submit_starts_every_kind_of_call_with_one_wake_up)
{
	const struct memsc_step steps[] = {
		{ SYS_write, 0, { self->pipe.out, (long)"c", 1 }, NULL },
		{ SYS_write, 0, { self->pipe.out, (long)"d", 1 }, NULL },
	};

	for (int i = 0; i < BATCH / 4; i++) {
		MUST(memsc_prepare(SYS_write, self->pipe.out, "a", 1L));
		MUST(memsc_prepare_async(SYS_write, self->pipe.out, "b", 1L));
		MUST(memsc_prepare_chain(steps, 2, HOUR));
	}
	EXPECT_EQ(0UL, counters().doorbells);
	memsc_submit();
	memsc_submit();
	EXPECT_EQ(variant->backend == MEMSC_BACKEND_TRAP ? 0UL : 1UL, counters().doorbells);
	/* A bounced call needs its owner. */
	if (variant->bounces)
		memsc_wait_all();
	AWAIT(bytes_in(self->pipe.in) == BATCH);
}

TEST_F(api, looking_for_a_result_submits)
{
	struct memsc_completion done;
	memsc_idx call = memsc_prepare(SYS_getppid);

	AWAIT(memsc_ready(call));
	EXPECT_EQ(getppid(), memsc_retval(call));
	usleep(20000);
	EXPECT_EQ(getppid(), memsc_retval(memsc_prepare_async(SYS_getppid)));
	usleep(20000);
	MUST(memsc_set_user(memsc_prepare_async(SYS_getppid), 7));
	ASSERT_EQ(1, memsc_reap(&done, 1, MEMSC_FOREVER));
	EXPECT_EQ(7UL, done.user);
	EXPECT_EQ(getppid(), done.result);
}

TEST_F(api, a_prepared_call_can_be_cancelled)
{
	memsc_idx calls[] = { memsc_prepare(SYS_read, self->pipe.in, self->buffer, 1L),
			      memsc_prepare_async(SYS_read, self->pipe.in, self->buffer, 1L) };

	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(0, memsc_cancel(calls[i]));
		EXPECT_EQ(-ECANCELED, memsc_retval(calls[i]));
	}
	EXPECT_EQ(1, CALL(write, self->pipe.out, "x", 1L));
	EXPECT_EQ(1, bytes_in(self->pipe.in));
}

TEST_F(api, preparing_gives_the_errors_of_adding)
{
	EXPECT_EQ(-EOPNOTSUPP, memsc_prepare(SYS_exit, 1));
	EXPECT_EQ(-EINVAL, memsc_prepare_chain(NULL, 1, MEMSC_FOREVER));
	EXPECT_EQ(-EINVAL, memsc_ring_prepare(NULL, SYS_getppid));
	EXPECT_EQ(-EINVAL, memsc_ring_submit(NULL));
	for (int i = 0; i < MEMSC_DEFAULT_CALLS; i++)
		MUST(memsc_prepare(SYS_getppid));
	EXPECT_EQ(-EAGAIN, memsc_prepare_async(SYS_getppid));
}

TEST_F(api, an_explicit_ring_takes_a_batch_with_all_six_arguments)
{
	const struct memsc_step step = { SYS_getppid, 0, { 0 }, NULL };
	int from = make_file("from", "0123456789"), to = make_file("to", "");
	struct memsc_ring *ring;
	memsc_idx calls[3];

	MUST(memsc_ring_create(&ring, 0, MEMSC_BACKEND_AUTO));
	calls[0] = memsc_ring_prepare(ring, SYS_copy_file_range, from, NULL, to, NULL, 4L, 0);
	calls[1] = memsc_ring_prepare_async(ring, SYS_copy_file_range, from, NULL, to, NULL, 4L, 1);
	calls[2] = memsc_ring_prepare_chain(ring, &step, 1, MEMSC_FOREVER);
	EXPECT_EQ(0, memsc_ring_submit(ring));
	EXPECT_EQ(4, memsc_ring_retval(ring, calls[0]));
	EXPECT_EQ(-EINVAL, memsc_ring_retval(ring, calls[1]));
	EXPECT_EQ(getppid(), memsc_ring_retval(ring, calls[2]));
	EXPECT_EQ(0, memsc_ring_destroy(ring));
}

static void *prepare_and_end(void *fd)
{
	for (int i = 0; i < BATCH; i++)
		MUST(memsc_prepare(SYS_write, fd, "x", 1L));
	return NULL;
}

TEST_F(api, a_threads_end_submits_its_prepared_writes)
{
	in_thread(prepare_and_end, (void *)(long)self->pipe.out);
	EXPECT_EQ(BATCH, bytes_in(self->pipe.in));
}

TEST_HARNESS_MAIN
