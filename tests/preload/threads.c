// SPDX-License-Identifier: MIT
/* Cancellation, changes of identity and children, under either method. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

static int channel[2];
static volatile pid_t reader;
static int cleanups;

static void clean_up(char *byte __attribute__((unused)))
{
	cleanups++;
}

static void *read_until_cancelled(void *unused)
{
	char byte __attribute__((cleanup(clean_up)));

	reader = syscall(SYS_gettid);
	CHECK(read(channel[0], &byte, 1) == 1);
	return unused;
}

static bool worker_sleeps_in(const char *function)
{
	DIR *tasks = opendir("/proc/self/task");
	bool found = false;

	for (struct dirent *task; !found && (task = readdir(tasks));) {
		char path[300], place[64] = "";
		FILE *file;

		snprintf(path, sizeof(path), "/proc/self/task/%s/wchan", task->d_name);
		file = fopen(path, "r");
		if (!file)
			continue;
		found = fgets(place, sizeof(place), file) && strstr(place, function) &&
			atoi(task->d_name) != reader;
		fclose(file);
	}
	closedir(tasks);
	return found;
}

/* For MEMSC_WAIT=spin, under which a worker blocks for the thread. */
SCENARIO(cancellation)
{
	CHECK(!pipe(channel));
	for (int round = 1; round <= 3; round++) {
		pthread_t thread;
		void *result;
		char byte;

		CHECK(!pthread_create(&thread, NULL, read_until_cancelled, NULL));
		while (!worker_sleeps_in("pipe_read"))
			usleep(1000);
		CHECK(!pthread_cancel(thread) && !pthread_join(thread, &result));
		CHECK(result == PTHREAD_CANCELED && cleanups == round);
		/* A read that was still in flight would take this. */
		CHECK(!worker_sleeps_in("pipe_read") && write(channel[1], "x", 1) == 1);
		CHECK(read(channel[0], &byte, 1) == 1);
	}
}

static long written;

static void *write_until_cancelled(void *unused)
{
	static char large[1 << 18];

	written = write(channel[1], large, sizeof(large));
	pause();
	return unused;
}

/* From 2.41 on, glibc lets a call that has had an effect return. */
SCENARIO(cancellation_half_way)
{
	pthread_t thread;
	void *result;

	CHECK(!pipe(channel) && !pthread_create(&thread, NULL, write_until_cancelled, NULL));
	while (!worker_sleeps_in("pipe_write"))
		usleep(1000);
	CHECK(!pthread_cancel(thread) && !pthread_join(thread, &result));
	CHECK(result == PTHREAD_CANCELED);
	CHECK(written == (strverscmp(gnu_get_libc_version(), "2.41") >= 0 ? 1 << 16 : 0));
}

SCENARIO(cancellation_under_a_filter)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(*code), code };
	pthread_t thread;
	void *result;

	CHECK(!pipe(channel) && !pthread_create(&thread, NULL, read_until_cancelled, NULL));
	CHECK(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
	CHECK(!pthread_cancel(thread) && !pthread_join(thread, &result));
	CHECK(result == PTHREAD_CANCELED && cleanups == 1);
}

static const struct sockaddr_un address = { AF_UNIX, "\0probe" };

static void *connect_to_listener(void *unused)
{
	CHECK(!connect(socket(AF_UNIX, SOCK_STREAM, 0), &address, sizeof(address)));
	return unused;
}

/* For MEMSC_WAIT=spin. The second connection waits for room, and must start again. */
SCENARIO(identity)
{
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);
	socklen_t size = sizeof(struct ucred);
	struct ucred peer;
	pthread_t thread;

	CHECK(!bind(listener, &address, sizeof(address)) && !listen(listener, 0));
	connect_to_listener(NULL);
	CHECK(!pthread_create(&thread, NULL, connect_to_listener, NULL));
	while (!worker_sleeps_in("unix_"))
		usleep(1000);
	CHECK(!setuid(NOBODY));
	CHECK(accept(listener, NULL, NULL) >= 0 && !pthread_join(thread, NULL));
	CHECK(!getsockopt(accept(listener, NULL, NULL), SOL_SOCKET, SO_PEERCRED, &peer, &size));
	CHECK(peer.uid == NOBODY);
}

static int child_output;

/* A worker would close the parent's descriptor, and write to the parent's stdout. */
static int speak_as_child(void *unused __attribute__((unused)))
{
	return dup2(child_output, 1) != 1 || close(child_output) || write(1, "c\n", 2) != 2;
}

static void hear_child(pid_t child, int from)
{
	char text[3] = "";
	int status;

	CHECK(waitpid(child, &status, 0) == child && !status);
	CHECK(fcntl(child_output, F_GETFD) >= 0);
	CHECK(read(from, text, 2) == 2 && !strcmp(text, "c\n"));
}

static int speak_without_storage(void *unused __attribute__((unused)))
{
	if (getppid() > 0 && !access("/", F_OK) && syscall(SYS_write, child_output, "c\n", 2) == 2)
		_exit(0);
	return 1;
}

/* The child gets zeros in the place of its thread-local storage, as in Chromium's sandbox. */
SCENARIO(blank_storage)
{
	static char stack[1 << 16] __attribute__((aligned(16))), zeros[8192], storage[8192];
	int ends[2];

	CHECK(!pipe(ends));
	child_output = ends[1];
	await_forwarding();
	hear_child(clone(speak_without_storage, stack + sizeof(stack),
			 CLONE_VM | CLONE_VFORK | CLONE_SETTLS | SIGCHLD, NULL, NULL,
			 storage + sizeof(storage) / 2),
		   ends[0]);
	CHECK(!memcmp(storage, zeros, sizeof(zeros)));
	await_forwarding();
}

SCENARIO(children)
{
	static char stack[1 << 16] __attribute__((aligned(16)));
	char *echo[] = { "/bin/echo", "c", NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];
	pid_t child;

	CHECK(!pipe(ends));
	child_output = ends[1];
	await_forwarding();

	child = vfork();
	if (!child)
		_exit(speak_as_child(NULL));
	hear_child(child, ends[0]);
	await_forwarding();

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, child_output, 1);
	posix_spawn_file_actions_addclose(&actions, child_output);
	CHECK(!posix_spawn(&child, echo[0], &actions, NULL, echo, environ));
	hear_child(child, ends[0]);
	await_forwarding();

	child = clone(speak_as_child, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD,
		      NULL);
	hear_child(child, ends[0]);
	await_forwarding();

	CHECK(syscall(SYS_clone3, 8, 64) == -1 && errno == EFAULT);
	child = fork();
	if (!child) {
		await_forwarding();
		_exit(speak_as_child(NULL));
	}
	hear_child(child, ends[0]);

	child = clone(speak_as_child, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL);
	hear_child(child, ends[0]);
}
