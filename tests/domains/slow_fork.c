// SPDX-License-Identifier: MIT
/*
 * usage: slow_fork chdir|channel
 *
 * Run in a domain's mount. Delays a fork just before its trap, while another thread enters the mount
 * or opens a channel. Fails if the child gets half of that change.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "calls.h"

#define DESCRIPTORS 1024
#define DELAY_US 200000

static _Atomic int fork_listener, ready, forking;
static int mount, sockets;

/* The thread's call @nr then waits for an answer on the descriptor that this returns. */
static int delay(int nr)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, nr, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	int listener =
		syscall(__NR_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
			&(struct sock_fprog){ sizeof(code) / sizeof(*code), code });

	if (listener < 0)
		err(2, "seccomp");
	return listener;
}

static void start(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		errx(2, "cannot start a thread");
}

static void await(const _Atomic int *flag)
{
	while (!*flag)
		usleep(1000);
}

/* It traps by itself, as the client hides the sockets of its channels. */
static int count_sockets(void)
{
	struct stat status = { 0 };
	int count = 0;

	for (int fd = 0; fd < DESCRIPTORS; fd++)
		count += !memsc_trap(__NR_fstat, fd, &status) && S_ISSOCK(status.st_mode);
	return count;
}

static void *fork_and_exit(void *unused __attribute__((unused)))
{
	int status = -1;

	fork_listener = delay(__NR_clone);
	if (fork()) {
		wait(&status);
		_exit(!!status);
	}
	if (access("etc", F_OK))
		errx(1, "the child is in the hidden directory");
	if (count_sockets() != sockets)
		errx(1, "the child has a socket of its parent's");
	_exit(0);
}

static void *enter_mount(void *unused)
{
	ready = 1;
	await(&forking);
	if (fchdir(mount))
		err(2, "fchdir");
	return unused;
}

static void *wait_for_lock(void *fd)
{
	ready = 1;
	await(&forking);
	flock((long)fd, LOCK_EX);
	return NULL;
}

/* The second wait needs a new channel. The client asks for this limit as it hides the descriptors. */
static void *open_channel(void *fd)
{
	delay(__NR_getrlimit);
	start(wait_for_lock, fd);
	return wait_for_lock(fd);
}

int main(int argc, char **argv)
{
	struct seccomp_notif_resp answer = { .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
	struct seccomp_notif call = { 0 };
	long unlocked = open(".", O_RDONLY);

	mount = open(".", O_RDONLY);
	mkdir("etc", 0700);
	if (argc != 2 || flock(mount, LOCK_EX | LOCK_NB) || chdir("/") ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		err(2, "cannot prepare");
	/* A process has as many with one channel as its child should have. */
	sockets = count_sockets();
	/* No thread can be started during a fork. */
	start(strcmp(argv[1], "chdir") ? open_channel : enter_mount, (void *)unlocked);
	await(&ready);
	start(fork_and_exit, NULL);
	await(&fork_listener);
	if (ioctl(fork_listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
		err(2, "cannot await the fork");
	forking = 1;
	usleep(DELAY_US);
	answer.id = call.id;
	if (ioctl(fork_listener, SECCOMP_IOCTL_NOTIF_SEND, &answer))
		err(2, "cannot resume the fork");
	pause();
}
