// SPDX-License-Identifier: MIT
/* Rings that every thread of a process may use, with workers or as a batch. */
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "raw.h"

#define SHARED (MEMSC_RING_UNORDERED | MEMSC_RING_SHARED)

FIXTURE(shared)
{
	struct raw ring;
	int pipe[2];
};

FIXTURE_VARIANT(shared)
{
	unsigned int flags;
};

FIXTURE_VARIANT_ADD(shared, workers){ SHARED };
FIXTURE_VARIANT_ADD(shared, batch){ SHARED | MEMSC_RING_BATCH };

FIXTURE_SETUP(shared)
{
	reset_parameters();
	raw_open(RING, variant->flags, 128);
	ASSERT_EQ(0, pipe(self->pipe));
}

FIXTURE_TEARDOWN(shared)
{
}

/* Unlike raw_result(), this enters, without which a batch ring does nothing. */
static long collect(struct raw *ring, unsigned int slot)
{
	for (;;) {
		__atomic_store_n(ring->control->done_summary, 0, __ATOMIC_SEQ_CST);
		if (raw_state(ring, slot) != MEMSC_POSTED)
			return raw_result(ring, slot);
		raw_enter(ring, MEMSC_ENTER_WAIT_DONE, 0);
	}
}

static long call(struct raw *ring, struct memsc_entry entry)
{
	return collect(ring, raw_post_async(ring, entry));
}

/* Posts a call that has to wait, and returns once it does. */
static unsigned int post_waiting(struct raw *ring, struct memsc_entry entry)
{
	unsigned int slot = raw_post_async(ring, entry);
	int other[2];

	/* Calls start in order. */
	if (pipe(other) || call(ring, CALL(write, other[1], PTR("x"), 1)) != 1)
		errx(1, "a write has failed");
	close(other[0]);
	close(other[1]);
	return slot;
}

static void *write_through(void *ring)
{
	return (void *)call(ring, CALL(write, 100, PTR("abc"), 3));
}

TEST_F(shared, another_thread_posts_and_waits)
{
	char text[4] = "";

	ASSERT_EQ(100, dup2(self->pipe[1], 100));
	EXPECT_EQ(3, (long)run_thread(write_through, RING));
	EXPECT_EQ(3, call(RING, CALL(read, self->pipe[0], PTR(text), 3)));
	EXPECT_STREQ("abc", text);
	EXPECT_EQ(!(variant->flags & MEMSC_RING_BATCH), count_workers() > 0);
}

static int enter_from_child(void *ring)
{
	return -raw_enter(ring, 0, 0);
}

TEST_F(shared, another_process_cannot_name_it_even_with_the_same_memory)
{
	static char stack[65536];
	pid_t child = clone(enter_from_child, stack + sizeof(stack), CLONE_VM | SIGCHLD, RING);

	EXPECT_EQ(ENOENT, WEXITSTATUS(wait_status(child)));
}

TEST_F(shared, a_read_waits_until_there_is_data)
{
	char byte = 0;
	unsigned int slot = post_waiting(RING, CALL(read, self->pipe[0], PTR(&byte), 1));

	EXPECT_EQ(MEMSC_POSTED, raw_state(RING, slot));
	ASSERT_EQ(1, write(self->pipe[1], "y", 1));
	if (variant->flags & MEMSC_RING_BATCH)
		EXPECT_EQ(1, LOAD(RING->control->runnable));
	EXPECT_EQ(1, collect(RING, slot));
	EXPECT_EQ('y', byte);
	EXPECT_EQ(0, LOAD(RING->control->runnable));
}

TEST_F(shared, a_receive_that_has_begun_keeps_its_bytes_when_the_low_water_mark_rises)
{
	char text[8] = "";
	unsigned int slot;
	int ends[2];

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	ASSERT_EQ(3, write(ends[1], "abc", 3));
	slot = post_waiting(RING, CALL(recvfrom, ends[0], PTR(text), 7, MSG_WAITALL));
	AWAIT(text[0]);
	ASSERT_EQ(0, setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){ 2 }, sizeof(int)));
	ASSERT_EQ(4, write(ends[1], "defg", 4));
	EXPECT_EQ(7, collect(RING, slot));
	EXPECT_STREQ("abcdefg", text);
}

#ifdef SYS_poll
TEST_F(shared, a_poll_waits_for_any_of_its_files)
{
	struct pollfd files[] = { { -1, POLLIN, 7 },
				  { self->pipe[1], POLLIN, 7 },
				  { self->pipe[0], POLLIN, 7 } };
	unsigned int slot = post_waiting(RING, CALL(poll, PTR(files), 3, -1));

	EXPECT_EQ(MEMSC_POSTED, raw_state(RING, slot));
	EXPECT_EQ(0, count_blocked_workers("poll"));
	ASSERT_EQ(1, write(self->pipe[1], "y", 1));
	EXPECT_EQ(1, collect(RING, slot));
	EXPECT_EQ(0, files[0].revents | files[1].revents);
	EXPECT_EQ(POLLIN, files[2].revents);
}

TEST_F(shared, a_poll_that_depends_on_its_caller_bounces)
{
	struct pollfd files[MEMSC_MAX_POLLED + 1] = {};
	sigset_t none;

	sigemptyset(&none);
	files[0].fd = signalfd(-1, &none, 0);
	EXPECT_EQ(BOUNCED(FILE), call(RING, CALL(poll, PTR(files), 1, -1)));
	EXPECT_EQ(BOUNCED(FILE), call(RING, CALL(poll, 8, 1, -1)));
	EXPECT_EQ(BOUNCED(CALL), call(RING, CALL(poll, PTR(files), ARRAY_SIZE(files), -1)));
}

TEST_F(shared, a_cancel_says_whether_a_signal_would_restart_the_call)
{
	struct pollfd file = { self->pipe[0], POLLIN, 0 };
	struct timeval long_time = { 1000, 0 };
	unsigned int slots[3];
	int sockets[2];
	char byte;

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	ASSERT_EQ(0,
		  setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &long_time, sizeof(long_time)));
	slots[0] = post_waiting(RING, CALL(read, self->pipe[0], PTR(&byte), 1));
	slots[1] = post_waiting(RING, CALL(read, sockets[0], PTR(&byte), 1));
	slots[2] = post_waiting(RING, CALL(poll, PTR(&file), 1, -1));
	for (int i = 0; i < 3; i++)
		raw_request(RING, MEMSC_IOC_CANCEL, slots[i]);
	EXPECT_EQ(CANCELED(RESTARTABLE), collect(RING, slots[0]));
	EXPECT_EQ(CANCELED(INTERRUPTED), collect(RING, slots[1]));
	EXPECT_EQ(CANCELED(INTERRUPTED), collect(RING, slots[2]));
}
#endif

TEST_F(shared, a_broken_pipe_is_reported_and_no_signal_is_sent)
{
	sigset_t set;

	close(self->pipe[0]);
	EXPECT_EQ(SIGNALLED(-EPIPE), call(RING, CALL(write, self->pipe[1], PTR("x"), 1)));
	sigpending(&set);
	EXPECT_TRUE(sigisemptyset(&set));
	sigprocmask(SIG_BLOCK, NULL, &set);
	EXPECT_FALSE(sigismember(&set, SIGPIPE));
}

static pid_t sleepers[2];

static void *sleep_on(void *ring)
{
	static int count;

	__atomic_store_n(&sleepers[__atomic_fetch_add(&count, 1, __ATOMIC_SEQ_CST)], gettid(),
			 __ATOMIC_SEQ_CST);
	return (void *)raw_enter(ring, MEMSC_ENTER_WAIT_DONE, 0);
}

TEST_F(shared, a_wake_ends_every_sleep_that_began_before_it)
{
	struct memsc_enter timed = {
		.id = RING->layout.id,
		.flags = MEMSC_ENTER_WAIT_DONE | MEMSC_ENTER_DEADLINE,
		.slot = 1,
	};
	pthread_t threads[2];

	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, sleep_on, RING));
		AWAIT(LOAD(sleepers[i]) && task_state(sleepers[i]) == 'S');
	}
	RING->control->wakes = 1;
	EXPECT_EQ(0, raw_enter(RING, MEMSC_ENTER_WAKE, 0));
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(0, pthread_join(threads[i], NULL));
	EXPECT_EQ(0, raw_enter(RING, MEMSC_ENTER_WAIT_DONE, 0));
	timed.deadline = now_ns() + 1000000;
	EXPECT_EQ(-ETIMEDOUT, raw_ioctl(RING, MEMSC_IOC_ENTER, &timed));
	EXPECT_EQ(-EINVAL, raw_enter(RING, MEMSC_ENTER_WAKE | MEMSC_ENTER_WAIT_DONE, 0));
	EXPECT_EQ(-EINVAL, raw_enter(RING, MEMSC_ENTER_WAIT_SLOT, 0));
}

TEST_F(shared, its_death_lets_go_of_the_files_of_waiting_calls)
{
	struct pollfd writer = { self->pipe[1], 0, 0 };
	char byte;

	post_waiting(RING, CALL(read, self->pipe[0], PTR(&byte), 1));
#ifdef SYS_poll
	struct pollfd file = { self->pipe[0], POLLIN, 0 };

	post_waiting(RING, CALL(poll, PTR(&file), 1, -1));
#endif
	close(self->pipe[0]);
	EXPECT_EQ(0, poll(&writer, 1, 0));
	raw_unmap(RING);
	EXPECT_EQ(1, poll(&writer, 1, -1));
	EXPECT_EQ(POLLERR, writer.revents);
}

TEST(a_batch_takes_only_calls_that_can_wait)
{
	int zero = open("/dev/zero", O_RDONLY), ends[2];
	struct memsc_entry chain[] = { CALL(getppid), CALL(getppid) };
	unsigned int slots[2];
	struct raw ring;
	char byte;

	raw_open(&ring, SHARED | MEMSC_RING_BATCH, 64);
	ASSERT_EQ(0, pipe2(ends, O_NONBLOCK));
	EXPECT_EQ(BOUNCED(CALL), call(&ring, CALL(getppid)));
	EXPECT_EQ(BOUNCED(FILE), call(&ring, CALL(read, zero, PTR(&byte), 1)));
	EXPECT_EQ(BOUNCED(FILE), call(&ring, CALL(read, ends[0], PTR(&byte), 1)));
	raw_post_chain(&ring, chain, 2, slots);
	EXPECT_EQ(BOUNCED(CALL), collect(&ring, slots[0]));
}

TEST(a_batch_does_not_block_on_a_file_that_polls_as_ready)
{
	int receiver = socket(AF_UNIX, SOCK_DGRAM, 0), sender = socket(AF_UNIX, SOCK_DGRAM, 0);
	struct sockaddr address = { AF_UNIX, "\0crowded" };
	struct raw ring;

	raw_open(&ring, SHARED | MEMSC_RING_BATCH, 64);
	ASSERT_EQ(0, bind(receiver, &address, sizeof(address)));
	while (sendto(socket(AF_UNIX, SOCK_DGRAM, 0), "x", 1, MSG_DONTWAIT, &address,
		      sizeof(address)) == 1)
		;
	EXPECT_EQ(BOUNCED(WOULD_BLOCK), call(&ring, CALL(sendto, sender, PTR("y"), 1, 0,
							 PTR(&address), sizeof(address))));
}

TEST(each_kind_of_ring_builds_on_the_last)
{
	struct memsc_create create = { .abi_version = MEMSC_ABI_VERSION };
	struct raw ring = { .fd = open(MEMSC_DEVICE, O_RDWR) };

	create.flags = MEMSC_RING_SHARED;
	EXPECT_EQ(-EINVAL, raw_ioctl(&ring, MEMSC_IOC_CREATE, &create));
	create.flags = MEMSC_RING_UNORDERED | MEMSC_RING_BATCH;
	EXPECT_EQ(-EINVAL, raw_ioctl(&ring, MEMSC_IOC_CREATE, &create));
}

TEST_HARNESS_MAIN
