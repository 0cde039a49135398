// SPDX-License-Identifier: MIT
/* A race on the completion descriptor, staged with a filter that stops the library's read of it. */
#include <sys/uio.h>

#include "filter.h"

static volatile sig_atomic_t feed, descriptor;

#ifdef __x86_64__
#define ARGUMENT(n) registers->gregs[n == 0 ? REG_RDI : n == 1 ? REG_RSI : REG_RDX]
#define RESULT registers->gregs[REG_RAX]
#else
#define ARGUMENT(n) registers->regs[n]
#define RESULT registers->regs[0]
#endif

/* Makes the read. The first time, a call ends just before. */
static void read_late(int, siginfo_t *, void *context)
{
	mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
	const struct iovec buffer = { (void *)ARGUMENT(1), ARGUMENT(2) };

	if (feed) {
		put(feed, "x");
		is_readable(descriptor, -1);
		feed = 0;
	}
	RESULT = readv(ARGUMENT(0), &buffer, 1);
}

TEST(the_descriptor_stays_armed_when_a_call_ends_just_as_it_is_emptied)
{
	const struct sigaction action = { .sa_sigaction = read_late, .sa_flags = SA_SIGINFO };
	struct channel first = make_sockets(), second = make_sockets();
	struct memsc_completion done;
	uint64_t signals;
	char bytes[2];

	setenv("MEMSC_BACKEND", "thread", 1);
	descriptor = memsc_fd();
	memsc_add_async(SYS_recvfrom, first.in, &bytes[0], 1L, 0, NULL, NULL);
	memsc_add_async(SYS_recvfrom, second.in, &bytes[1], 1L, 0, NULL, NULL);
	EXPECT_EQ(getppid(), ASYNC(getppid));
	/* To the library, a signal that was taken away is one that is late. */
	ASSERT_TRUE(is_readable(descriptor, -1));
	MUST(read(descriptor, &signals, sizeof(signals)));
	ASSERT_EQ(0, memsc_reap(&done, 1, 0));

	feed = first.out;
	sigaction(SIGSYS, &action, NULL);
	filter_call(SYS_read, SECCOMP_RET_TRAP, SECCOMP_RET_ALLOW);
	ASSERT_EQ(1, memsc_reap(&done, 1, 0));
	put(second.out, "x");
	EXPECT_TRUE(is_readable(descriptor, -1));
}

TEST_HARNESS_MAIN
