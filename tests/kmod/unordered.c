// SPDX-License-Identifier: MIT
/* The unordered stream: the pool, the completion map, deadlines and chains. */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "stall.h"

RING_FIXTURE(unordered)

static struct memsc_entry within_ms(int ms, struct memsc_entry call)
{
	call.deadline = now_ns() + ms * 1000000ULL;
	return with(MEMSC_ENTRY_DEADLINE, call);
}

TEST_F(unordered, a_completion_is_announced_in_the_map_and_on_the_eventfd)
{
	int event = eventfd(0, 0);
	unsigned int slot;
	eventfd_t count;

	ASSERT_EQ(0, raw_request(RING, MEMSC_IOC_EVENTFD, event));
	RING->control->notify = 1;
	slot = raw_post_async(RING, CALL(getpid));
	ASSERT_EQ(0, eventfd_read(event, &count));
	EXPECT_EQ(0, raw_enter(RING, MEMSC_ENTER_WAIT_DONE, 0));
	EXPECT_EQ(1, RING->control->done_summary[0]);
	EXPECT_EQ(1ULL << slot, RING->done[0]);
	EXPECT_EQ(0, RING->control->notify);
	EXPECT_EQ(1, RING->control->served[MEMSC_UNORDERED]);
}

TEST_F(unordered, the_pool_grows_to_its_cap_and_shrinks_again)
{
	unsigned int slots[7];
	char byte;

	set_parameter(max_workers, 8);
	/* This holds no worker, but keeps the last two from leaving. */
	raw_post_async(RING, CALL(read, self->pipe[0], PTR(&byte), 1));
	/* One by one, since a backlog would give places to runners, which might get no call. */
	for (int i = 0; i < (int)ARRAY_SIZE(slots); i++) {
		slots[i] = raw_post_async(RING, CALL(nanosleep, PTR(&for_ever)));
		AWAIT(count_blocked_workers("nanosleep") == i + 1);
	}
	EXPECT_EQ(BOUNCED(NO_WORKER),
		  raw_result(RING, raw_post_async(RING, CALL(nanosleep, PTR(&for_ever)))));
	EXPECT_EQ(8, count_workers());
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		raw_request(RING, MEMSC_IOC_CANCEL, slots[i]);
		EXPECT_EQ(CANCELED(INTERRUPTED), raw_result(RING, slots[i]));
	}
	AWAIT(count_workers() == 2);
	EXPECT_EQ(getpid(), raw_call(RING, CALL(getpid)));
}

TEST_F(unordered, a_call_that_blocks_holds_up_none_that_were_taken_with_it)
{
	struct memsc_entry calls[16];
	unsigned int slots[ARRAY_SIZE(calls)];
	const int count = ARRAY_SIZE(calls);

	for (int sleeper = 0; sleeper < count; sleeper++) {
		for (int i = 0; i < count; i++)
			calls[i] = i == sleeper ? CALL(nanosleep, PTR(&for_ever)) : CALL(getpid);
		raw_post_together(RING, calls, count, slots);
		for (int i = 0; i < count; i++)
			if (i != sleeper)
				ASSERT_EQ(getpid(), raw_result(RING, slots[i]));
		EXPECT_EQ((sleeper + 1ULL) * (count - 1), RING->control->served[MEMSC_UNORDERED]);
		AWAIT(count_blocked_workers("nanosleep"));
		raw_request(RING, MEMSC_IOC_CANCEL, slots[sleeper]);
		ASSERT_EQ(CANCELED(INTERRUPTED), raw_result(RING, slots[sleeper]));
	}
}

/* A signal would cut the long read short. The call before it has ended, but is not yet completed. */
TEST_F(unordered, a_cancel_does_not_interrupt_the_next_call_of_the_same_worker)
{
	static char data[8 << 20];
	struct memsc_entry calls[16];
	unsigned int slots[ARRAY_SIZE(calls)];

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		calls[i] = CALL(getpid);
	calls[1] = CALL(read, open("/dev/zero", O_RDONLY), PTR(data), sizeof(data));
	memset(data, 1, sizeof(data));
	pin_to(0);
	raw_post_together(RING, calls, ARRAY_SIZE(calls), slots);
	while (LOAD(data[0]))
		sched_yield();
	raw_request(RING, MEMSC_IOC_CANCEL, slots[0]);
	EXPECT_EQ(getpid(), raw_result(RING, slots[0]));
	EXPECT_EQ((long)sizeof(data), raw_result(RING, slots[1]));
}

TEST_F(unordered, a_deadline_ends_a_waiting_call_and_a_blocked_one)
{
	char byte;
	__u64 start = now_ns();
	unsigned int slots[] = {
		raw_post_async(RING, within_ms(30, CALL(read, self->pipe[0], PTR(&byte), 1))),
		raw_post_async(RING, within_ms(30, CALL(nanosleep, PTR(&for_ever)))),
		raw_post_async(RING, within_ms(1000000, CALL(getpid))),
	};

	EXPECT_EQ(CANCELED(DEADLINE), raw_result(RING, slots[0]));
	EXPECT_GE(now_ns() - start, 30000000);
	EXPECT_EQ(CANCELED(DEADLINE), raw_result(RING, slots[1]));
	EXPECT_EQ(getpid(), raw_result(RING, slots[2]));
}

TEST_F(unordered, a_chain_passes_results_on_and_cleans_up_after_a_failure)
{
	char text[4];
	struct memsc_entry steps[] = {
		CALL(openat, AT_FDCWD, PTR("/etc/passwd"), O_RDONLY),
		with(MEMSC_ENTRY_REF(0), CALL(read, 0, PTR(text), 4)),
		with(MEMSC_ENTRY_REF(0), CALL(write, 0, PTR(text), 4)),
		CALL(close, self->pipe[0]),
		with(MEMSC_ENTRY_REF(0) | MEMSC_ENTRY_CLEANUP, CALL(close, 0)),
	};
	unsigned int slots[ARRAY_SIZE(steps)];

	raw_post_chain(RING, steps, ARRAY_SIZE(steps), slots);
	EXPECT_EQ(-1, fcntl(raw_result(RING, slots[0]), F_GETFD));
	EXPECT_EQ(0, memcmp(text, "root", 4));
	EXPECT_EQ(-EBADF, raw_result(RING, slots[2]));
	EXPECT_EQ(CANCELED(CHAIN), raw_result(RING, slots[3]));
	EXPECT_EQ(0, raw_result(RING, slots[4]));

	steps[0].args[1] = PTR("/nowhere");
	raw_post_chain(RING, steps, ARRAY_SIZE(steps), slots);
	EXPECT_EQ(-ENOENT, raw_result(RING, slots[0]));
	EXPECT_EQ(CANCELED(CHAIN), raw_result(RING, slots[4]));
}

TEST_F(unordered, a_canceled_chain_still_cleans_up)
{
	char byte;
	const struct memsc_entry steps[] = {
		CALL(write, self->pipe[1], PTR("x"), 1),
		CALL(read, eventfd(0, 0), PTR(&for_ever), 8),
		with(MEMSC_ENTRY_CLEANUP, CALL(close, self->pipe[1])),
	};
	unsigned int slots[ARRAY_SIZE(steps)];

	raw_post_chain(RING, steps, ARRAY_SIZE(steps), slots);
	ASSERT_EQ(1, read(self->pipe[0], &byte, 1));
	raw_request(RING, MEMSC_IOC_CANCEL, slots[0]);
	EXPECT_EQ(1, raw_result(RING, slots[0]));
	EXPECT_EQ(MEMSC_CANCELED, raw_state(RING, slots[1]));
	EXPECT_EQ(0, read(self->pipe[0], &byte, 1));
}

#ifdef SYS_epoll_wait
TEST_F(unordered, a_cancel_does_not_cut_a_clean_up_step_short)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0);
	unsigned int slot;

	ASSERT_EQ(0, epoll_ctl(epoll, EPOLL_CTL_ADD, self->pipe[0], &event));
	slot = raw_post_async(
		RING, with(MEMSC_ENTRY_CLEANUP, CALL(epoll_wait, epoll, PTR(&event), 1, -1)));
	AWAIT(count_blocked_workers("poll"));
	EXPECT_EQ(MEMSC_CANCEL_RUNNING, raw_request(RING, MEMSC_IOC_CANCEL, slot));
	AWAIT(count_blocked_workers("poll") || raw_state(RING, slot) != MEMSC_POSTED);
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(1, raw_result(RING, slot));
}
#endif

TEST_F(unordered, a_bounce_takes_the_rest_of_its_chain_with_it)
{
	const struct memsc_entry steps[] = { CALL(getpid), CALL(gettid),
					     with(MEMSC_ENTRY_CLEANUP, CALL(getpid)) };
	unsigned int slots[ARRAY_SIZE(steps)];

	raw_post_chain(RING, steps, ARRAY_SIZE(steps), slots);
	EXPECT_EQ(getpid(), raw_result(RING, slots[0]));
	EXPECT_EQ(BOUNCED(CALL), raw_result(RING, slots[1]));
	EXPECT_EQ(BOUNCED(CALL), raw_result(RING, slots[2]));
}

TEST_F(unordered, a_reference_to_a_later_step_bounces_the_whole_chain)
{
	const struct memsc_entry steps[] = { CALL(close, self->pipe[0]),
					     with(MEMSC_ENTRY_REF(0), CALL(close, 1)) };
	unsigned int slots[ARRAY_SIZE(steps)];

	raw_post_chain(RING, steps, ARRAY_SIZE(steps), slots);
	EXPECT_EQ(BOUNCED(INVALID), raw_result(RING, slots[0]));
	EXPECT_EQ(0, fcntl(self->pipe[0], F_GETFD));
	EXPECT_EQ(getpid(), raw_result(RING, raw_post_async(RING, CALL(getpid))));
}

TEST_F(unordered, no_step_of_an_overlong_chain_runs)
{
	struct memsc_entry steps[MEMSC_MAX_CHAIN + 3];
	unsigned int slots[ARRAY_SIZE(steps)];

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		steps[i] = CALL(getpid);
	raw_post_chain(RING, steps, ARRAY_SIZE(steps), slots);
	EXPECT_EQ(BOUNCED(INVALID), raw_result(RING, slots[0]));
	RING->tail[MEMSC_UNORDERED] = slots[0];
	EXPECT_EQ(getpid(), raw_result(RING, raw_post_async(RING, CALL(getpid))));
	EXPECT_EQ(1, RING->control->served[MEMSC_UNORDERED]);
}

TEST_F(unordered, a_fault_on_a_path_holds_up_no_other_call)
{
	void *path;
	int faults = stall(&path);
	unsigned int slot;

	/* This uses up the spare. */
	raw_post_async(RING, CALL(nanosleep, PTR(&for_ever)));
	AWAIT(count_blocked_workers("nanosleep"));
	slot = raw_post_async(RING, CALL(faccessat, AT_FDCWD, PTR(path), F_OK));
	AWAIT(count_blocked_workers("handle_userfault"));
	EXPECT_EQ(getpid(), raw_result(RING, raw_post_async(RING, CALL(getpid))));
	close(faults);
	EXPECT_EQ(-ENOENT, raw_result(RING, slot));
}

TEST_HARNESS_MAIN
