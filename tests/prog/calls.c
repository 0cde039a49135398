// SPDX-License-Identifier: MIT
/* A program's system calls, which never wait for another party. */
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/un.h>

#include "fixture.h"

static char *temporary(const char *name)
{
	static char path[64];

	snprintf(path, sizeof(path), "/tmp/memsc-prog-%d-%s", getpid(), name);
	return path;
}

TEST_F(prog, makes_calls_on_the_processes_files_and_memory)
{
	char *path = temporary("file");
	int next;

	/* The first run may make the library open descriptors. */
	RUN(SYS(getpid));
	next = dup(0);
	close(next);
	EXPECT_EQ(0, RUN(SYS(openat, AT_FDCWD, AT(path), O_CREAT | O_RDWR, 0600),
			 SYS(write, next, AT("a text"), 6), SYS(pread64, next, AT(DATA), 9, 2),
			 SYS(getpid), SYS(close, next), SYS(close, next),
			 SYS(unlinkat, AT_FDCWD, AT(path))));
	EXPECT_EQ(next, RESULT(0));
	EXPECT_EQ(4, RESULT(2));
	EXPECT_STREQ("text", DATA);
	EXPECT_EQ(getpid(), RESULT(3));
	EXPECT_EQ(-EBADF, RESULT(5));
}

TEST_F(prog, only_calls_in_the_table_are_made)
{
	const struct script_op refused[] = {
		SYS(exit_group, 3),
		SYS(setuid, NOBODY),
		SYS(kill, getpid(), SIGKILL),
		SYS(bpf),
		SYS(ioctl, self->pipe.in, TIOCSTI),
		SYS(nanosleep, AT(milliseconds(100000))),
		SYS(futex, AT(DATA), FUTEX_WAIT),
		SYS(futex, AT(DATA), FUTEX_LOCK_PI),
		SYS(wait4, -1, 0, __WNOTHREAD),
		OP(CALL, -1),
		OP(CALL, 65536 + SYS_getpid),
		OP(CALL, 0xff00),
	};

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		EXPECT_EQ(-EOPNOTSUPP, RUN(refused[i]));
}

TEST_F(prog, a_read_that_would_wait_gives_eagain)
{
	struct sockaddr_in address;
	struct channel sockets = make_sockets();
	struct iovec vector = { DATA, 1 };

	EXPECT_EQ(-EAGAIN, RUN(SYS(read, self->pipe.in, AT(DATA), 1)));
	EXPECT_EQ(-EAGAIN, RUN(SYS(readv, sockets.in, AT(&vector), 1)));
	EXPECT_EQ(-EAGAIN, RUN(SYS(recvfrom, sockets.in, AT(DATA), 1)));
	EXPECT_EQ(-EAGAIN, RUN(SYS(read, eventfd(0, 0), AT(DATA), 8)));
	EXPECT_EQ(-EAGAIN, RUN(SYS(accept, make_listener(&address, 1))));
	EXPECT_EQ(-EAGAIN, RUN(SYS(tee, self->pipe.in, make_pipe().out, 1)));
	EXPECT_EQ(-EBADF, RUN(SYS(read, self->pipe.out, AT(DATA), 1)));
	put(sockets.out, "ab");
	EXPECT_EQ(2, RUN(SYS(recvfrom, sockets.in, AT(DATA), 9, MSG_WAITALL)));
	EXPECT_EQ(0, fcntl(self->pipe.in, F_GETFL) & O_NONBLOCK);
}

TEST_F(prog, a_wait_for_a_child_does_not_wait_and_a_futex_can_be_woken)
{
	pid_t child = fork();

	if (!child)
		_exit(read(self->pipe.in, &child, 1));
	EXPECT_EQ(0, RUN(SYS(wait4, child)));
	EXPECT_EQ(0, RUN(SYS(waitid, P_PID, child, 0, WEXITED)));
	EXPECT_EQ(0, RUN(SYS(futex, AT(&child), FUTEX_WAKE, 1)));
	put(self->pipe.out, "x");
	AWAIT(RUN(SYS(wait4, child)) == child);
}

TEST_F(prog, a_write_moves_what_fits)
{
	struct channel sockets = make_sockets();
	long moved = RUN(SYS(write, self->pipe.out, AT(DATA), sizeof(DATA)));

	EXPECT_LT(0, moved);
	EXPECT_EQ(moved, bytes_in(self->pipe.in));
	EXPECT_EQ(-EAGAIN, RUN(times(20, SYS(write, self->pipe.out, AT(DATA), sizeof(DATA)))));
	EXPECT_EQ(-EAGAIN, RUN(times(20, SYS(write, sockets.out, AT(DATA), sizeof(DATA)))));
	EXPECT_EQ(-EAGAIN, RUN(SYS(sendto, sockets.out, AT(DATA), sizeof(DATA))));
}

TEST_F(prog, splices_need_pipes_and_sockets_that_do_not_block)
{
	struct channel sockets = make_sockets();
	int file = MUST(memfd_create("file", 0));
	off_t start = 0;

	EXPECT_EQ(-EOPNOTSUPP, RUN(SYS(splice, self->pipe.in, 0, file, 0, 9)));
	EXPECT_EQ(-EOPNOTSUPP, RUN(SYS(sendfile, sockets.out, file, 0, 9)));
	MUST(fcntl(self->pipe.in, F_SETFL, O_NONBLOCK));
	MUST(fcntl(sockets.out, F_SETFL, O_NONBLOCK));
	EXPECT_EQ(-EAGAIN, RUN(SYS(splice, self->pipe.in, 0, file, 0, 9)));
	put(self->pipe.out, "text");
	EXPECT_EQ(4, RUN(SYS(splice, self->pipe.in, 0, file, 0, 9),
			 SYS(sendfile, sockets.out, file, AT(&start), 9)));
	EXPECT_EQ(4, bytes_in(sockets.in));
}

TEST_F(prog, locks_and_opens_do_not_wait)
{
	char *path = temporary("lock");
	int holder = make_file(path, ""), fd = MUST(open(path, O_RDWR));
	struct flock whole = { .l_type = F_WRLCK };

	MUST(flock(holder, LOCK_EX));
	MUST(fcntl(holder, F_OFD_SETLK, &whole));
	EXPECT_EQ(-EAGAIN, RUN(SYS(flock, fd, LOCK_EX)));
	EXPECT_EQ(-EAGAIN, RUN(SYS(fcntl, fd, F_OFD_SETLKW, AT(&whole))));
	MUST(unlink(path));
	MUST(mkfifo(path, 0600));
	EXPECT_EQ(-ENXIO, RUN(SYS(openat, AT_FDCWD, AT(path), O_WRONLY)));
	EXPECT_EQ(-EAGAIN, RUN(SYS(openat2, AT_FDCWD, AT(path), AT(DATA), 24)));
	MUST(unlink(path));
#ifdef SYS_poll
	struct pollfd empty = { self->pipe.in, POLLIN, 0 };

	EXPECT_EQ(0, RUN(SYS(poll, AT(&empty), 1, -1)));
#endif
}

TEST_F(prog, a_connect_does_not_wait_for_a_full_listener)
{
	struct sockaddr_un local = { .sun_family = AF_UNIX };
	socklen_t size = sizeof(local);
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);
	struct sockaddr_in address;

	MUST(bind(listener, (struct sockaddr *)&local, sizeof(local.sun_family)));
	MUST(getsockname(listener, (struct sockaddr *)&local, &size));
	MUST(listen(listener, 0));
	EXPECT_EQ(0, RUN(SYS(connect, socket(AF_UNIX, SOCK_STREAM, 0), AT(&local), size)));
	EXPECT_EQ(-EAGAIN, RUN(SYS(connect, socket(AF_UNIX, SOCK_STREAM, 0), AT(&local), size)));

	listener = make_listener(&address, 0);
	MUST(connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&address,
		     sizeof(address)));
	ASSERT_TRUE(is_readable(listener, -1));
	EXPECT_EQ(-EINPROGRESS, RUN(SYS(connect, socket(AF_INET, SOCK_STREAM, 0), AT(&address),
					sizeof(address))));
}

TEST_F(prog, a_closed_file_is_released_before_the_next_call)
{
	EXPECT_EQ(0, RUN(SYS(close, self->pipe.out), SYS(read, self->pipe.in, AT(DATA), 1)));
	self->pipe = make_pipe();
	EXPECT_EQ(0, RUN(SYS(dup3, self->pipe.in, self->pipe.out),
			 SYS(read, self->pipe.in, AT(DATA), 1)));
}

TEST_F(prog, sigpipe_goes_to_the_thread_that_started_the_run)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	close(self->pipe.in);
	EXPECT_EQ(-EPIPE, RUN(TELL));
	EXPECT_EQ(SIGPIPE, sigtimedwait(&signals, NULL, milliseconds(0)));
}

TEST_HARNESS_MAIN
