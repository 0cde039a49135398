// SPDX-License-Identifier: MIT
/* Entries with MEMSC_ENTRY_SHOT or MEMSC_ENTRY_AFTER, in ways that libmemsc does not use them. */
#include <sys/socket.h>

#include "raw.h"

RING_FIXTURE(shots)

static char pool[200][4];

static struct memsc_entry shot(int fd, int flags, unsigned long buffers)
{
	return with(MEMSC_ENTRY_SHOT, CALL(recvfrom, fd, PTR(pool), 4, flags, 0, buffers));
}

static struct memsc_entry after(unsigned long slot, struct memsc_entry call)
{
	call.after = slot;
	return with(MEMSC_ENTRY_AFTER, call);
}

static long run(struct raw *ring, struct memsc_entry call)
{
	return raw_result(ring, raw_post_async(ring, call));
}

TEST_F(shots, a_receive_takes_a_buffer_below_its_count_and_only_for_data)
{
	unsigned int slot;
	int peers[2];

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, peers));
	RING->control->buffers[2] = 1 << 2;
	EXPECT_EQ(-EAGAIN, run(RING, shot(peers[0], MSG_DONTWAIT, 200)));
	slot = raw_post_async(RING, shot(peers[0], 0, 130));
	ASSERT_EQ(2, write(peers[1], "ab", 2));
	EXPECT_EQ(CANCELED(NO_BUFFER), raw_result(RING, slot));
	slot = raw_post_async(RING, shot(peers[0], 0, 131));
	EXPECT_EQ(2, raw_result(RING, slot));
	EXPECT_EQ(130, RING->entries[slot].args[5]);
	EXPECT_STREQ("ab", pool[130]);
	EXPECT_EQ(0, RING->control->buffers[2]);
}

TEST_F(shots, malformed_entries_bounce)
{
	const struct memsc_entry bad[] = {
		shot(0, MSG_PEEK, 1),
		shot(0, 0, MEMSC_POOL_BUFFERS + 1),
		with(MEMSC_ENTRY_DEADLINE, shot(0, 0, 1)),
		after(0, shot(0, 0, 1)),
		with(MEMSC_ENTRY_SHOT, CALL(read, self->pipe[0], PTR(pool), 1)),
		with(MEMSC_ENTRY_SHOT,
		     CALL(accept4, 0, 0, 0, 0, PTR(pool), MEMSC_MAX_ACCEPTED + 1)),
		with(MEMSC_ENTRY_SHOT, CALL(accept4, 0, PTR(pool), PTR(pool), 0, PTR(pool), 1)),
		after(RING->layout.slots, CALL(getpid)),
		after(1UL << 32, CALL(getpid)),
		with(MEMSC_ENTRY_DEADLINE, after(0, CALL(getpid))),
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(BOUNCED(INVALID), run(RING, bad[i]));
	EXPECT_EQ(BOUNCED(FILE), run(RING, shot(self->pipe[0], 0, 1)));
	EXPECT_EQ(BOUNCED(INVALID), raw_call(RING, after(0, CALL(getpid))));
}

TEST_F(shots, a_call_has_one_follower_which_a_cancel_does_not_start)
{
	unsigned int first = raw_post_async(RING, CALL(read, self->pipe[0], PTR(pool), 1));
	unsigned int second = raw_post_async(RING, after(first, CALL(getpid)));
	unsigned int third = raw_post_async(RING, after(second, CALL(getpid)));

	EXPECT_EQ(BOUNCED(INVALID), run(RING, after(first, CALL(getpid))));
	EXPECT_EQ(MEMSC_CANCEL_QUEUED, raw_request(RING, MEMSC_IOC_CANCEL, second));
	EXPECT_EQ(getpid(), run(RING, CALL(getpid)));
	EXPECT_EQ(MEMSC_POSTED, raw_state(RING, third));
	ASSERT_EQ(1, write(self->pipe[1], "x", 1));
	EXPECT_EQ(getpid(), raw_result(RING, third));
	EXPECT_EQ(CANCELED(EARLY), raw_result(RING, second));
}

TEST_F(shots, followers_bounce_until_the_owner_has_ended_a_bounced_call)
{
	unsigned int first = raw_post_async(RING, CALL(gettid));
	struct memsc_entry canceled = after(first, CALL(getpid));

	canceled.cancel = 1;
	EXPECT_EQ(BOUNCED(AFTER), run(RING, canceled));
	EXPECT_EQ(BOUNCED(CALL), raw_result(RING, first));
	RING->entries[first].state = MEMSC_STATE_USER;
	EXPECT_EQ(BOUNCED(AFTER), run(RING, after(first, CALL(getpid))));
	RING->entries[first].state = MEMSC_DONE;
	EXPECT_EQ(getpid(), run(RING, after(first, CALL(getpid))));
}

/* The module stops calls in the order of their slots, so the first follower gets the last one. */
TEST_F(shots, a_ring_that_dies_frees_its_followers_and_runs_none)
{
	const unsigned int slots = 8192;
	unsigned int slot;
	struct raw ring;

	pin_to(0);
	raw_open(&ring, MEMSC_RING_UNORDERED, slots);
	ring.fresh = slots - 2;
	slot = raw_post_async(&ring, CALL(read, self->pipe[0], PTR(pool), 1));
	ring.fresh = slot;
	for (unsigned int i = 1; i < slots - 2; i++)
		slot = raw_post_async(&ring, after(slot, CALL(write, self->pipe[1], PTR("x"), 1)));
	AWAIT(LOAD(ring.control->taken) == slots - 2);
	raw_unmap(&ring);
	AWAIT(!count_workers());
	close(self->pipe[1]);
	EXPECT_EQ(0, read(self->pipe[0], pool, 1));
}

TEST_HARNESS_MAIN
