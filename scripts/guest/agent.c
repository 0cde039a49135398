// SPDX-License-Identifier: MIT
/*
 * Process 1 of a guest. It runs one command, relays its stdio and exit status
 * over a virtio port, and powers off. The other end is scripts/lib/vm/relay.py.
 *
 * usage: agent PORT ROWS COLUMNS INPUT DIRECTORY COMMAND...
 *
 * The command gets a terminal of that size, or three pipes if ROWS is 0.
 * If INPUT is 0, the host sends nothing and the command's input is empty.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/reboot.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum frame_type {
	FRAME_STDIN, /* an empty one is the end of the input */
	FRAME_STDOUT,
	FRAME_STDERR,
	FRAME_STARTED,
	FRAME_EXITED, /* one byte, the status */
};

struct frame_header {
	uint32_t type;
	uint32_t size;
};

static struct {
	struct frame_header header;
	unsigned char data[16384];
} frame;

static int port;

static bool write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = write(fd, (const char *)data + done, size - done);

		if (n < 0)
			return false;
		done += n;
	}
	return true;
}

static bool read_all(int fd, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = read(fd, (char *)data + done, size - done);

		if (n <= 0)
			return false;
		done += n;
	}
	return true;
}

static void send_frame(enum frame_type type, size_t size)
{
	frame.header = (struct frame_header){ type, size };
	if (!write_all(port, &frame, sizeof(frame.header) + size))
		err(1, "write to the host");
}

/* Returns the number of bytes passed on, or 0 when there are no more. */
static size_t relay_output(int fd, enum frame_type type)
{
	ssize_t n = read(fd, frame.data, sizeof(frame.data));

	if (n <= 0)
		return 0;
	send_frame(type, n);
	return n;
}

static pid_t must_fork(void)
{
	pid_t pid = fork();

	if (pid < 0)
		err(1, "fork");
	return pid;
}

/* In a process of its own, since the command may never read its input. */
static void start_input_relay(int fd)
{
	if (must_fork())
		return;
	while (read_all(port, &frame.header, sizeof(frame.header)) && frame.header.size &&
	       frame.header.size <= sizeof(frame.data) &&
	       read_all(port, frame.data, frame.header.size) &&
	       write_all(fd, frame.data, frame.header.size))
		;
	_exit(0);
}

static void open_pipes(int ours[3], int theirs[3])
{
	for (int fd = 0; fd < 3; fd++) {
		int ends[2];

		if (pipe(ends))
			err(1, "pipe");
		ours[fd] = ends[fd == STDIN_FILENO];
		theirs[fd] = ends[fd != STDIN_FILENO];
	}
}

static void open_terminal(int ours[3], int theirs[3], const struct winsize *size)
{
	if (openpty(&ours[0], &theirs[0], NULL, NULL, size))
		err(1, "openpty");
	ours[1] = dup(ours[0]);
	ours[2] = -1;
	theirs[1] = dup(theirs[0]);
	theirs[2] = dup(theirs[0]);
}

static pid_t start_command(const int stdio[3], const char *directory, char **argv)
{
	pid_t pid = must_fork();
	sigset_t none;

	if (pid)
		return pid;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	for (int fd = 0; fd < 3; fd++)
		dup2(stdio[fd], fd);
	closefrom(3);
	if (isatty(STDIN_FILENO))
		ioctl(STDIN_FILENO, TIOCSCTTY, 0);
	if (chdir(directory))
		err(125, "cannot enter %s", directory);
	execvp(argv[0], argv);
	err(errno == ENOENT ? 127 : 126, "%s", argv[0]);
}

/* Reaps orphans too. Returns the command's status as a shell would, or -1. */
static int reap(int signals, pid_t command)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	if (!read_all(signals, &info, sizeof(info)))
		err(1, "read from signalfd");
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid == command)
			return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	}
	return -1;
}

static int supervise(pid_t command, int signals, const int ours[3])
{
	struct pollfd fds[3] = {
		{ .fd = signals, .events = POLLIN },
		[FRAME_STDOUT] = { .fd = ours[STDOUT_FILENO], .events = POLLIN },
		[FRAME_STDERR] = { .fd = ours[STDERR_FILENO], .events = POLLIN },
	};
	int status = -1;

	while (status < 0) {
		if (poll(fds, 3, -1) < 0)
			err(1, "poll");
		for (int i = FRAME_STDOUT; i <= FRAME_STDERR; i++) {
			if (fds[i].revents && !relay_output(fds[i].fd, i))
				fds[i].fd = -1;
		}
		if (fds[0].revents)
			status = reap(signals, command);
	}

	/*
	 * What the command left running would hold the pipes open. Ending it
	 * here also lets the host see a warning from its teardown.
	 */
	kill(-1, SIGKILL);
	while (wait(NULL) > 0)
		;
	for (int i = FRAME_STDOUT; i <= FRAME_STDERR; i++) {
		while (relay_output(fds[i].fd, i))
			;
	}
	return status;
}

int main(int argc, char **argv)
{
	int ours[3], theirs[3], signals;
	struct winsize size = { 0 };
	sigset_t child_signal;
	pid_t command;

	if (getpid() != 1 || argc < 7)
		errx(2, "only scripts/vm starts this, as process 1 of a guest");
	size.ws_row = strtoul(argv[2], NULL, 10);
	size.ws_col = strtoul(argv[3], NULL, 10);

	port = open(argv[1], O_RDWR);
	if (port < 0)
		err(1, "%s", argv[1]);
	/* Until the host is connected, writes wait but reads see an end of file. */
	send_frame(FRAME_STARTED, 0);

	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_signal, NULL);
	signals = signalfd(-1, &child_signal, 0);
	if (signals < 0)
		err(1, "signalfd");

	if (size.ws_row)
		open_terminal(ours, theirs, &size);
	else
		open_pipes(ours, theirs);
	command = start_command(theirs, argv[5], &argv[6]);
	for (int fd = 0; fd < 3; fd++)
		close(theirs[fd]);
	if (strtoul(argv[4], NULL, 10))
		start_input_relay(ours[STDIN_FILENO]);
	close(ours[STDIN_FILENO]);

	frame.data[0] = supervise(command, signals, ours);
	send_frame(FRAME_EXITED, 1);

	/* The host closes the port when it has read everything. */
	while (read(port, frame.data, sizeof(frame.data)) > 0)
		;
	reboot(RB_POWER_OFF);
	err(1, "power off");
}
