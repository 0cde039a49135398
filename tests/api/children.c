// SPDX-License-Identifier: MIT
/* Waiting for a child. */
#include <sys/ptrace.h>

#include "conformance.h"

#define BY_PIDFD 3 /* P_PIDFD */
#define MANY 80 /* more than max_workers */

/* It exits with @code when it has read a byte from @fd. */
static pid_t start_child(int fd, int code)
{
	pid_t child = MUST(fork());
	char byte;

	if (!child)
		_exit(read(fd, &byte, 1) == 1 ? code : 255);
	return child;
}

TEST_F(api, each_wait_gets_its_own_child)
{
	struct channel other = make_pipe();
	pid_t first = start_child(self->pipe.in, 1), second = start_child(other.in, 2);
	int pidfd = MUST(syscall(SYS_pidfd_open, second, 0)), status = 0;
	struct rusage usage = { .ru_maxrss = -1 };
	siginfo_t info = { 0 };
	memsc_idx by_pidfd = memsc_add_async(SYS_waitid, BY_PIDFD, pidfd, &info, WEXITED, NULL);
	memsc_idx by_pid = memsc_add_async(SYS_wait4, first, &status, 0, &usage);

	EXPECT_BLOCKED(by_pid);
	put(self->pipe.out, "x");
	EXPECT_EQ(first, memsc_retval(by_pid));
	EXPECT_EQ(1 << 8, status);
	EXPECT_GE(usage.ru_maxrss, 0);
	EXPECT_BLOCKED(by_pidfd);
	put(other.out, "x");
	EXPECT_EQ(0, memsc_retval(by_pidfd));
	EXPECT_EQ(second, info.si_pid);
	EXPECT_EQ(2, info.si_status);
}

TEST_F(api, a_wait_that_need_not_block_takes_no_helper)
{
	pid_t child;
	siginfo_t info;

	EXPECT_EQ(-ECHILD, ASYNC(wait4, -1, NULL, 0, NULL));
	child = start_child(self->pipe.in, 0);
	EXPECT_EQ(0, ASYNC(wait4, child, NULL, WNOHANG, NULL));
	EXPECT_EQ(0, ASYNC(waitid, P_PID, child, NULL, WEXITED | WNOHANG, NULL));
	EXPECT_EQ(-EINVAL, ASYNC(waitid, P_PID, child, &info, 0, NULL));
	put(self->pipe.out, "x");
	MUST(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
	EXPECT_EQ(0, ASYNC(waitid, P_PID, child, NULL, WEXITED | WNOWAIT, NULL));
	EXPECT_EQ(child, CALL(wait4, -1, NULL, 0, NULL));
	if (variant->backend == MEMSC_BACKEND_TRAP)
		EXPECT_EQ(0, count_servers());
}

TEST_F(api, a_cancelled_wait_leaves_the_child)
{
	pid_t child = start_child(self->pipe.in, 3);
	memsc_idx waiting = memsc_add(SYS_waitid, P_ALL, 0, NULL, WEXITED, NULL);

	EXPECT_BLOCKED(waiting);
	EXPECT_EQ(0, memsc_cancel(waiting));
	EXPECT_EQ(-ECANCELED, memsc_retval(waiting));
	EXPECT_EQ(-ETIME, memsc_retval(memsc_add_timed(10 * MS, SYS_wait4, child, NULL, 0, NULL)));
	put(self->pipe.out, "x");
	EXPECT_EQ(3 << 8, status_of(child));
}

TEST_F(api, a_wait_reports_stops_and_a_tracees_too)
{
	pid_t child = start_child(self->pipe.in, 0);
	int status = 0;
	memsc_idx waiting = memsc_add_async(SYS_wait4, child, &status, WUNTRACED, NULL);

	EXPECT_BLOCKED(waiting);
	kill(child, SIGSTOP);
	EXPECT_EQ(child, memsc_retval(waiting));
	EXPECT_TRUE(WIFSTOPPED(status));
	kill(child, SIGKILL);
	status_of(child);

	child = MUST(fork());
	if (!child)
		_exit(read(self->pipe.in, self->buffer, 1) != 1 ||
		      ptrace(PTRACE_TRACEME, 0, 0, 0) || kill(getpid(), SIGUSR1));
	waiting = memsc_add_async(SYS_wait4, child, &status, 0, NULL);
	EXPECT_BLOCKED(waiting);
	put(self->pipe.out, "x");
	EXPECT_EQ(child, memsc_retval(waiting));
	EXPECT_EQ(W_STOPCODE(SIGUSR1), status);
	kill(child, SIGKILL);
	status_of(child);
}

TEST_F(api, a_wait_for_one_threads_children_is_refused)
{
	const struct memsc_step steps[] = {
		{ SYS_getpid, 0, { 0 }, NULL },
		{ SYS_wait4, MEMSC_STEP_REF(2), { -1, 0, 0 }, NULL },
	};

	EXPECT_EQ(-EOPNOTSUPP, memsc_add(SYS_wait4, -1, NULL, __WNOTHREAD, NULL));
	EXPECT_EQ(-EOPNOTSUPP, memsc_add(SYS_waitid, P_ALL, 0, NULL, WEXITED | __WNOTHREAD, NULL));
	EXPECT_EQ(-EOPNOTSUPP, memsc_add_chain(steps, 2, MEMSC_FOREVER));
}

TEST_F(api, many_waits_hold_no_worker)
{
	pid_t child = start_child(self->pipe.in, 0);
	memsc_idx waits[MANY];
	int reaped = 0;

	ASSERT_EQ(0, memsc_reserve(MANY + 1));
	for (int i = 0; i < MANY; i++)
		waits[i] = memsc_add_async(SYS_wait4, child, NULL, 0, NULL);
	EXPECT_EQ(getpid(), ASYNC(getpid));
	if (on_module(variant))
		EXPECT_LT(count_servers(), 16);
	put(self->pipe.out, "x");
	for (int i = 0; i < MANY; i++) {
		long result = memsc_retval(waits[i]);

		reaped += result == child;
		EXPECT_TRUE(result == child || result == -ECHILD);
	}
	EXPECT_EQ(1, reaped);
}

TEST_HARNESS_MAIN
