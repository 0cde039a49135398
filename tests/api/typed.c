// SPDX-License-Identifier: MIT
/* The typed helpers at work. typed_arguments.c checks the arguments of each. */
#include <memsc_typed.h>
#include <sys/uio.h>

#include "conformance.h"

#define RING memsc_thread_ring()
#define TYPED(name, ...) memsc_retval(memsc_##name(RING, __VA_ARGS__))

/* Its register keeps the upper half of @value, which a variadic call would pass on. */
static __attribute__((noipa, optimize("O2"))) int with_junk(long value)
{
	return (int)value;
}

#define INT(value) with_junk(0x5a5a5a5aL << 32 | (unsigned int)(value))

TEST_F(api, an_int_for_a_size_or_offset_arrives_whole)
{
	int fd = make_file("file", "0123456789");

	EXPECT_EQ(2, TYPED(pwrite, fd, "ab", INT(2), INT(4)));
	EXPECT_EQ(4, TYPED(pread, fd, self->buffer, INT(4), INT(3)));
	EXPECT_STREQ("3ab6", self->buffer);
	EXPECT_EQ(0, TYPED(ftruncate, fd, INT(7)));
	EXPECT_EQ(7, lseek(fd, 0, SEEK_END));
}

TEST_F(api, a_negative_int_stays_negative)
{
	int fd = make_file("file", "0123456789");
	struct iovec part = { self->buffer, 8 };

	EXPECT_EQ(7, TYPED(lseek, fd, INT(-3), SEEK_END));
	/* The offset -1 stands for the file's position. */
	EXPECT_EQ(3, TYPED(preadv2, fd, &part, 1, INT(-1), 0));
	EXPECT_STREQ("789", self->buffer);
	EXPECT_EQ(-EINVAL, TYPED(pread, fd, self->buffer, 1, INT(-1)));
	EXPECT_EQ(-EINVAL, TYPED(ftruncate, fd, INT(-1)));
}

TEST_F(api, an_offset_beyond_32_bits_arrives_whole)
{
	const off_t far = (1L << 32) + 2;
	struct iovec out = { "far", 3 }, in = { self->buffer, 8 };
	int fd = TYPED(open, "file", O_RDWR | O_CREAT, 0600);

	EXPECT_EQ(3, TYPED(pwritev, fd, &out, 1, far));
	EXPECT_EQ(far + 3, lseek(fd, 0, SEEK_END));
	EXPECT_EQ(3, TYPED(preadv, fd, &in, 1, far));
	EXPECT_STREQ("far", self->buffer);
}

TEST_F(api, sends_and_a_close_keep_their_order_and_a_receive_holds_up_none)
{
	static char large[1 << 20], got[sizeof(large) + 8];
	struct channel sockets = make_sockets();
	memsc_idx receive = memsc_recv(RING, sockets.out, self->buffer, 8, 0);
	memsc_idx first = memsc_send(RING, sockets.out, large, sizeof(large), 0);
	memsc_idx second = memsc_write(RING, sockets.out, "end", 3);
	memsc_idx last;

	EXPECT_BLOCKED(second);
	EXPECT_EQ(0, memsc_cancel(receive));
	EXPECT_EQ(-ECANCELED, memsc_retval(receive));
	last = memsc_close(RING, sockets.out);
	EXPECT_EQ(sizeof(large) + 3, TYPED(recv, sockets.in, got, sizeof(got), MSG_WAITALL));
	EXPECT_STREQ("end", got + sizeof(large));
	EXPECT_EQ(sizeof(large), memsc_retval(first));
	EXPECT_EQ(3, memsc_retval(second));
	EXPECT_EQ(0, memsc_retval(last));
}

TEST_F(api, a_futex_and_a_child_can_be_awaited)
{
	static uint32_t word = 7;
	memsc_idx waiting = memsc_futex_wait(RING, &word, 7);
	siginfo_t info;
	pid_t child;

	EXPECT_EQ(-EAGAIN, TYPED(futex_wait, &word, 8));
	AWAIT(MUST(TYPED(futex_wake, &word, 1)));
	EXPECT_EQ(0, memsc_retval(waiting));

	child = MUST(fork());
	if (!child)
		_exit(5);
	EXPECT_EQ(0, TYPED(waitid, P_PID, child, &info, WEXITED));
	EXPECT_EQ(5, info.si_status);
}

TEST_F(api, a_helper_without_a_ring_gives_an_error)
{
	EXPECT_EQ(-EINVAL, memsc_read(NULL, self->pipe.in, self->buffer, 1));
	EXPECT_EQ(-EINVAL, memsc_write(NULL, self->pipe.out, "x", 1));
}

TEST_HARNESS_MAIN
