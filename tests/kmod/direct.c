// SPDX-License-Identifier: MIT
/* Unordered calls that a worker makes without a job, and what turns them into one. */
#include <sys/resource.h>
#include <sys/uio.h>

#include "cores.h"
#include "probe.h"
#include "stall.h"

RING_FIXTURE(direct)

/* A worker that is preempted between taking a call and making it does hand that call over. */
TEST_F(direct, a_call_that_need_not_wait_gets_no_job)
{
	const int rounds = 100;
	char byte = 0;

	start_counting("memsc_complete_jobs");
	for (int i = 0; i < rounds; i++) {
		struct memsc_entry calls[] = { CALL(write, self->pipe[1], PTR(&byte), 1),
					       CALL(read, self->pipe[0], PTR(&byte), 1),
					       CALL(getrandom, PTR(&byte), 1) };

		for (size_t j = 0; j < ARRAY_SIZE(calls); j++)
			ASSERT_EQ(1, raw_result(RING, raw_post_async(RING, calls[j])));
	}
	EXPECT_GT(rounds, stop_counting());
	EXPECT_EQ(3 * rounds, RING->control->served[MEMSC_UNORDERED]);
}

TEST_F(direct, a_cancel_that_races_with_a_call_says_whether_it_ran)
{
	static char data[8][16 << 10];
	struct memsc_entry calls[ARRAY_SIZE(data)];
	unsigned int slots[ARRAY_SIZE(data)];
	const int count = ARRAY_SIZE(data);
	int zero = open("/dev/zero", O_RDONLY);
	__u64 served = 0;

	pin_to(0);
	for (int round = 0; round < 400; round++) {
		int victim = round % count, status;

		for (int i = 0; i < count; i++) {
			data[i][0] = 1;
			calls[i] = CALL(read, zero, PTR(data[i]), sizeof(data[i]));
		}
		raw_post_together(RING, calls, count, slots);
		while (round & 8 && LOAD(data[0][0]))
			sched_yield();
		status = raw_request(RING, MEMSC_IOC_CANCEL, slots[victim]);
		for (int i = 0; i < count; i++) {
			long result = raw_result(RING, slots[i]);

			served += result > 0;
			ASSERT_EQ(result <= 0, data[i][0]);
			if (i != victim)
				ASSERT_EQ((long)sizeof(data[i]), result);
			if (i == victim && status == MEMSC_CANCEL_QUEUED)
				ASSERT_EQ(CANCELED(EARLY), result);
		}
	}
	EXPECT_EQ(served, RING->control->served[MEMSC_UNORDERED]);
}

TEST_F(direct, the_cancel_byte_alone_keeps_a_call_from_running)
{
	struct memsc_entry calls[] = { CALL(write, self->pipe[1], PTR("a"), 1),
				       CALL(write, self->pipe[1], PTR("b"), 1) };
	unsigned int slots[ARRAY_SIZE(calls)];
	char written[3] = "";

	calls[0].cancel = 1;
	raw_post_together(RING, calls, ARRAY_SIZE(calls), slots);
	EXPECT_EQ(CANCELED(EARLY), raw_result(RING, slots[0]));
	EXPECT_EQ(1, raw_result(RING, slots[1]));
	EXPECT_EQ(1, read(self->pipe[0], written, 2));
	EXPECT_STREQ("b", written);
}

/* The worker keeps polling, so that nothing but the next batch itself voids its last check. */
TEST_F(direct, each_batch_gets_its_own_check_of_the_context)
{
	pin_to(0);
	set_parameter(poll_us, 100000);
	for (int nice = 1; nice < 20; nice++) {
		for (int i = 0; i < 3; i++)
			ASSERT_EQ(getpid(), raw_result(RING, raw_post_async(RING, CALL(getpid))));
		ASSERT_EQ(0, setpriority(PRIO_PROCESS, 0, nice));
		ASSERT_EQ(BOUNCED(CONTEXT), raw_result(RING, raw_post_async(RING, CALL(getpid))));
		ASSERT_EQ(0, raw_enter(RING, 0, 0));
	}
}

TEST_F(direct, the_end_of_a_ring_interrupts_its_call)
{
	raw_post_async(RING, CALL(nanosleep, PTR(&for_ever)));
	AWAIT(count_blocked_workers("nanosleep"));
	raw_unmap(RING);
	AWAIT(!count_workers());
}

static struct memsc_entry after(unsigned int slot, struct memsc_entry call)
{
	call.after = slot;
	return with(MEMSC_ENTRY_AFTER, call);
}

TEST_F(direct, a_follower_waits_for_a_call_that_blocks_without_a_job)
{
	unsigned int first = raw_post_async(RING, CALL(nanosleep, PTR(&for_ever))), second;

	AWAIT(count_blocked_workers("nanosleep"));
	second = raw_post_async(RING, after(first, CALL(getpid)));
	EXPECT_EQ(getppid(), raw_result(RING, raw_post_async(RING, CALL(getppid))));
	EXPECT_EQ(MEMSC_POSTED, raw_state(RING, second));
	raw_request(RING, MEMSC_IOC_CANCEL, first);
	EXPECT_EQ(CANCELED(INTERRUPTED), raw_result(RING, first));
	EXPECT_EQ(getpid(), raw_result(RING, second));
}

TEST_F(direct, a_follower_stays_behind_a_call_that_becomes_a_job)
{
	char first = 0, second = 0;
	struct memsc_entry calls[] = {
		CALL(read, self->pipe[0], PTR(&first), 1),
		after(RING->tail[MEMSC_UNORDERED], CALL(write, self->pipe[1], PTR(&second), 1)),
		CALL(getpid),
	};
	unsigned int slots[ARRAY_SIZE(calls)];

	raw_post_together(RING, calls, ARRAY_SIZE(calls), slots);
	EXPECT_EQ(getpid(), raw_result(RING, slots[2]));
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(1, raw_result(RING, slots[0]));
	EXPECT_EQ(1, raw_result(RING, slots[1]));
	EXPECT_EQ('x', first);
}

TEST_F(direct, a_call_does_not_start_before_the_jobs_that_were_posted_first)
{
	static const char text[] = "abcdefghijklmnopqrstuvwxyz0123456789";
	struct memsc_entry calls[sizeof(text)];
	unsigned int slots[sizeof(text)];
	char written[sizeof(text)];

	dedicate_cores("1");
	for (size_t i = 0; i < sizeof(text); i++)
		calls[i] = with(i == 2 ? MEMSC_ENTRY_CLEANUP : 0,
				CALL(write, self->pipe[1], PTR(&text[i]), 1));
	raw_post_together(RING, calls, sizeof(text), slots);
	for (size_t i = 0; i < sizeof(text); i++)
		EXPECT_EQ(1, raw_result(RING, slots[i]));
	dedicate_usual_cores();
	ASSERT_EQ((long)sizeof(text), read(self->pipe[0], written, sizeof(text)));
	EXPECT_EQ(0, memcmp(text, written, sizeof(text)));
}

/* The read is held up in its vector, and then finds the pipe empty. */
TEST_F(direct, a_call_can_become_a_job_after_its_ring_has_left_the_pool)
{
	char byte;
	void *page;
	int faults = stall(&page);
	struct iovec vector[256] = { { &byte, 1 } };
	struct uffdio_copy copy = { .dst = PTR(page), .src = PTR(vector), .len = sizeof(vector) };
	unsigned int slot = raw_post_async(RING, CALL(readv, self->pipe[0], PTR(page), 1));

	AWAIT(count_blocked_workers("handle_userfault"));
	ASSERT_EQ(0, setpriority(PRIO_PROCESS, gettid(), 1));
	ASSERT_EQ(BOUNCED(CONTEXT), raw_call(RING, CALL(getpid)));
	ASSERT_EQ(0, raw_enter(RING, 0, 0));
	ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	ASSERT_EQ(0, ioctl(faults, UFFDIO_COPY, &copy));
	AWAIT(!count_blocked_workers("handle_userfault"));
	raw_request(RING, MEMSC_IOC_CANCEL, slot);
	EXPECT_EQ(MEMSC_CANCELED, raw_spin(RING, slot));
	EXPECT_EQ(0, raw_ioctl(RING, MEMSC_IOC_RETIRE, NULL));
	EXPECT_EQ(0, count_workers());
}

TEST_HARNESS_MAIN
