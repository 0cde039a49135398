// SPDX-License-Identifier: MIT
/* Serial calls, and cancels that do not wait. */
#include "conformance.h"

#define RING memsc_thread_ring()
#define SERIAL(name, ...) memsc_ring_prepare_serial(RING, SYS_##name, __VA_ARGS__)
#define SEND(fd, data, size) SERIAL(sendto, fd, data, (long)(size), MSG_NOSIGNAL, 0L, 0L)
#define LARGE (1 << 20)

static char large[LARGE];

static void drain(int fd, long size)
{
	static char sink[LARGE];

	if (recv(fd, sink, size, MSG_WAITALL) != size)
		errx(1, "the stream has ended early");
}

/* Reads a stream of counting bytes to its end. Returns its length. */
static void *check_stream(void *fd)
{
	unsigned char piece[4096];
	long total = 0, size;

	while ((size = MUST(read((long)fd, piece, sizeof(piece)))))
		for (long i = 0; i < size; i++)
			if (piece[i] != total++ % 251)
				errx(1, "byte %ld is out of order", total - 1);
	return (void *)total;
}

TEST_F(api, sends_keep_their_order_on_each_socket)
{
	enum {
		SOCKETS = 3,
		SENDS = 400
	};
	struct channel peers[SOCKETS];
	pthread_t readers[SOCKETS];
	struct memsc_completion done;
	long total = 0;

	for (int i = 0; i < LARGE; i++)
		large[i] = (char)(i % 251);
	ASSERT_EQ(0, memsc_reserve(SOCKETS * (SENDS + 1)));
	for (int i = 0; i < SOCKETS; i++) {
		peers[i] = make_sockets();
		pthread_create(&readers[i], NULL, check_stream, (void *)(long)peers[i].in);
	}
	for (long send = 0; send < SENDS; send++) {
		long size = send % 100 == 7 ? 300000 : 1 + send % 13;

		for (int i = 0; i < SOCKETS; i++)
			ASSERT_LT(0, memsc_set_user(SEND(peers[i].out, large + total % 251, size),
						    size));
		total += size;
	}
	for (int i = 0; i < SOCKETS; i++)
		ASSERT_LT(0, SERIAL(close, peers[i].out));
	while (memsc_reap(&done, 1, MEMSC_FOREVER))
		ASSERT_EQ((long)done.user, done.result);
	for (int i = 0; i < SOCKETS; i++) {
		void *length;

		pthread_join(readers[i], &length);
		EXPECT_EQ(total, (long)length);
	}
	if (on_module(variant))
		EXPECT_EQ(SOCKETS * (SENDS + 1UL), counters().served);
}

TEST_F(api, a_full_socket_holds_up_only_its_own_calls)
{
	struct channel full = make_sockets(), other = make_sockets();
	memsc_idx first = SEND(full.out, large, LARGE), second = SEND(full.out, "b", 1);
	/* Its descriptor is in the same bucket as the first. */
	int far = (allow_files(20000), MUST(dup2(other.out, full.out + 16384)));

	EXPECT_EQ(1, memsc_retval(SEND(far, "c", 1)));
	EXPECT_BLOCKED(second);
	/* Only a bounced call needs its owner. */
	drain(full.in, LARGE);
	if (variant->bounces)
		memsc_wait_all();
	ASSERT_EQ(1, read(full.in, self->buffer, 8));
	EXPECT_EQ('b', self->buffer[0]);
	EXPECT_EQ(LARGE, memsc_retval(first));
	EXPECT_EQ(1, memsc_retval(second));
}

TEST_F(api, a_canceled_call_lets_none_overtake)
{
	struct channel peers = make_sockets();
	memsc_idx first = SEND(peers.out, large, LARGE), second = SEND(peers.out, "b", 1), third;

	EXPECT_BLOCKED(first);
	EXPECT_EQ(0, memsc_cancel(second));
	EXPECT_EQ(-ECANCELED, memsc_retval(second));
	/* A shutdown needs no room, so only its order keeps it back. */
	third = SERIAL(shutdown, peers.out, SHUT_WR);
	EXPECT_BLOCKED(third);
	drain(peers.in, LARGE);
	EXPECT_EQ(0, memsc_retval(third));
	EXPECT_EQ(LARGE, memsc_retval(first));
	EXPECT_EQ(0, read(peers.in, self->buffer, 8));
}

TEST_F(api, a_call_goes_on_after_a_failure_or_a_cancel)
{
	struct channel peers = make_sockets();
	memsc_idx failed = SEND(peers.out, NULL, 1), blocked = SEND(peers.out, large, LARGE);
	memsc_idx last = SERIAL(close, peers.out);

	EXPECT_EQ(-EFAULT, memsc_retval(failed));
	AWAIT(memsc_ready(blocked) || bytes_in(peers.in));
	EXPECT_BLOCKED(last);
	EXPECT_EQ(0, memsc_ring_cancel_async(RING, blocked));
	EXPECT_EQ(0, memsc_retval(last));
	EXPECT_EQ(bytes_in(peers.in), memsc_retval(blocked));
}

TEST_F(api, a_bounced_call_is_not_overtaken)
{
	struct channel peers = make_sockets();
	memsc_idx calls[20];

	/* Of a line of sends, the filter lets the module make only those of one byte. */
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 2, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_LOG),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	if (on_module(variant))
		MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }));
	for (int round = 0; round < 50; round++) {
		for (int i = 0; i < 20; i++) {
			calls[i] = SEND(peers.out, "abcdefghijklmnopqrstu" + i + (i > 4),
					1 + (i == 4));
			if (round % 2)
				memsc_submit();
		}
		for (int i = 20; i--;)
			ASSERT_EQ(1 + (i == 4), memsc_retval(calls[i]));
		ASSERT_EQ(21, read(peers.in, self->buffer, 64));
		ASSERT_STREQ("abcdefghijklmnopqrstu", self->buffer);
	}
	if (on_module(variant)) {
		EXPECT_LE(4UL * 50, counters().served);
		EXPECT_LT(0UL, bounces("after"));
		memsc_unregister();
	}
}

TEST_F(api, only_a_call_on_a_descriptor_can_be_serial)
{
	EXPECT_EQ(-EINVAL, memsc_ring_prepare_serial(RING, SYS_getppid));
	EXPECT_EQ(-EOPNOTSUPP, memsc_ring_prepare_serial(RING, SYS_exit, 0));
	EXPECT_EQ(-EINVAL, memsc_ring_prepare_serial(NULL, SYS_close, 0));
	EXPECT_EQ(-EBADF, memsc_retval(SERIAL(close, -1)));
}

TEST_F(api, ending_the_ring_runs_no_waiting_call)
{
	struct channel peers = make_sockets();

	SEND(peers.out, large, LARGE);
	EXPECT_BLOCKED(SERIAL(close, peers.out));
	memsc_unregister();
	EXPECT_EQ(0, close(peers.out));
}

TEST_F(api, a_cancel_that_does_not_wait_ends_any_call)
{
	memsc_idx calls[] = {
		memsc_add_async(SYS_read, self->pipe.in, self->buffer, 1L),
		memsc_add(SYS_read, self->pipe.in, self->buffer, 1L),
		memsc_add(SYS_getppid),
		memsc_add_async(SYS_nanosleep, milliseconds(3600000), NULL),
	};

	EXPECT_BLOCKED(calls[3]);
	for (int i = 4; i--;)
		EXPECT_EQ(0, memsc_ring_cancel_async(RING, calls[i]));
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(-ECANCELED, memsc_retval(calls[i]));
	EXPECT_EQ(-ESTALE, memsc_ring_cancel_async(RING, calls[0]));
}

#ifndef WITHOUT_MODULE
TEST(an_idle_owner_sends_for_itself_while_the_workers_are_behind)
{
	struct channel peers[17];
	memsc_idx last;
	char byte;

	ASSERT_EQ(MEMSC_BACKEND_KMOD, memsc_get_backend());
	for (int i = 0; i < 17; i++)
		peers[i] = make_sockets();
	for (int i = 0; i < 16; i++)
		SEND(peers[i].out, large, LARGE);
	EXPECT_EQ(1, memsc_retval(SEND(peers[16].out, "a", 1)));
	EXPECT_EQ(0UL, counters().trapped);
	EXPECT_EQ(-ETIMEDOUT, memsc_wait_any_for(MS));
	last = SEND(peers[16].out, "b", 1);
	EXPECT_EQ(1UL, counters().trapped);
	EXPECT_EQ(1, memsc_retval(last));
	for (const char *wanted = "ab"; *wanted; wanted++)
		EXPECT_EQ(*wanted, read(peers[16].in, &byte, 1) == 1 ? byte : 0);
	/* It would have to wait for room, so a worker gets it. */
	EXPECT_BLOCKED(SEND(MUST(dup(peers[0].out)), "c", 1));
}
#endif

TEST_HARNESS_MAIN
