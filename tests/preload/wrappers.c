// SPDX-License-Identifier: MIT
/* Prints what the functions do that the library rebuilds while interposing. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define SHOW(expression) (errno = 0, show(#expression, (long)(expression)))
#define SHOW_ACTION(expression) (SHOW(expression), show_action())

ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);

static volatile int signals_seen;

static void handler(int signal __attribute__((unused)))
{
	signals_seen++;
}

static void show(const char *expression, long value)
{
	if (value == (long)handler)
		printf("%s = handler\n", expression);
	else
		printf("%s = %ld, errno %d\n", expression, value, errno);
}

static void show_action(void)
{
	struct sigaction action;
	sigset_t blocked;

	CHECK(!sigaction(SIGUSR1, NULL, &action) && !sigprocmask(SIG_BLOCK, NULL, &blocked));
	show("  action", (long)action.sa_handler);
	printf("  flags %#x, mask %#lx, blocked %d\n", action.sa_flags, action.sa_mask.__val[0],
	       sigismember(&blocked, SIGUSR1));
}

static void show_signals(void)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK | SA_RESETHAND };

	sigaddset(&action.sa_mask, SIGTERM);
	SHOW_ACTION(sigaction(SIGUSR1, &action, NULL));
	SHOW_ACTION(raise(SIGUSR1));
	SHOW_ACTION(signal(SIGUSR1, handler));
	SHOW_ACTION(siginterrupt(SIGUSR1, 1));
	SHOW_ACTION(signal(SIGUSR1, handler));
	SHOW_ACTION(siginterrupt(SIGUSR1, 0));
	SHOW_ACTION(sysv_signal(SIGUSR1, handler));
	SHOW_ACTION(sigset(SIGUSR1, SIG_HOLD));
	SHOW_ACTION(sigset(SIGUSR1, SIG_HOLD));
	SHOW_ACTION(sigset(SIGUSR1, handler));
	SHOW_ACTION(raise(SIGUSR1));
	SHOW_ACTION(signal(SIGUSR1, SIG_ERR));
	SHOW(signals_seen);
	for (int number = -1; number <= NSIG; number++) {
		SHOW(signal(number, handler) == SIG_ERR);
		SHOW(sigaction(number, &action, NULL));
		SHOW(siginterrupt(number, 1));
	}
}

static void show_files(void)
{
	char directory[] = "/tmp/probe-XXXXXX", text[8] = "";
	struct stat status;
	int fd, ends[2];

	CHECK(mkdtemp(directory) && !chdir(directory));
	SHOW(fd = open("file", O_RDWR | O_CREAT, 0640));
	SHOW(pwrite(fd, "abcdef", 6, 1L << 32));
	SHOW(lseek(fd, -4, SEEK_END));
	SHOW(__read_chk(fd, text, 3, sizeof(text)));
	SHOW(symlink("file", "link"));
	SHOW(stat("link", &status) ?: (int)status.st_mode);
	SHOW(lstat("link", &status) ?: (int)status.st_mode);
	SHOW(stat("missing", &status));
	SHOW(fcntl(fd, F_DUPFD, 20));
#if __GLIBC_PREREQ(2, 34)
	SHOW((closefrom(fd + 1), fcntl(20, F_GETFD)));
#endif
	SHOW(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
	SHOW(send(ends[0], "gh", 2, 0));
	SHOW(recv(ends[1], text + 3, 4, MSG_PEEK));
	SHOW(syscall(SYS_recvfrom, ends[1], text + 5, 2, 0, NULL, NULL));
	SHOW(recv(ends[1], text, 1, MSG_DONTWAIT));
	SHOW(puts(text));
	SHOW(unlink("link") || unlink("file") || rmdir(directory));
}

SCENARIO(wrappers)
{
	show_signals();
	show_files();
}
