// SPDX-License-Identifier: MIT
/* What wakes a dormant library, and what it finds then. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch.h"
#include "probe.h"

#define OPCODE_BREAKPOINT 0xcc

static void make_many_calls(int signal __attribute__((unused)))
{
	for (int i = 0; i < MANY_CALLS; i++)
		close(-1);
}

/* The tests declare CPU 0 isolated. */
static void confine(void)
{
	cpu_set_t first;

	CPU_ZERO(&first);
	CPU_SET(0, &first);
	CHECK(!sched_setaffinity(0, sizeof(first), &first));
}

static void forward_confined(void)
{
	confine();
	await_forwarding();
}

SCENARIO(idle)
{
}

SCENARIO(busy)
{
	forward_confined();
}

/* As when another process does it, the library does not see the change of affinity. */
static void confine_unseen(void)
{
	unsigned long first = 1;

	CHECK(!memsc_trap(SYS_sched_setaffinity, 0, sizeof(first), &first));
}

SCENARIO(stdio_reads)
{
	FILE *stream = fopen("/dev/zero", "r");

	CHECK(!setvbuf(stream, NULL, _IONBF, 0));
	confine_unseen();
	for (int i = 0; i < MANY_CALLS; i++)
		CHECK(!getc(stream));
}

SCENARIO(stdio_writes)
{
	FILE *stream = fopen("/dev/null", "w");

	confine_unseen();
	for (int i = 0; i < MANY_CALLS; i++)
		CHECK(fprintf(stream, "%d", i) > 0 && !fflush(stream));
}

SCENARIO(many_calls)
{
	make_many_calls(0);
}

/* The string is in the loader's buffer. */
SCENARIO(unnoticed)
{
	char *error, *copy;

	CHECK(!dlopen("/no/such/library", RTLD_NOW));
	error = dlerror();
	copy = strdup(error);
	errno = EDOM;
	confine();
	CHECK(errno == EDOM && !strcmp(error, copy));
}

SCENARIO(plain_handler)
{
	void *in_kernel[4];

	signal(SIGUSR1, make_many_calls);
	CHECK(!setuid(0));
	make_many_calls(0);
	CHECK(!memsc_trap(SYS_rt_sigaction, SIGUSR1, NULL, in_kernel, sizeof(long)));
	CHECK(in_kernel[0] == make_many_calls);
}

SCENARIO(early_handler)
{
	struct sigaction seen;
	void *in_kernel[4];

	signal(SIGUSR1, make_many_calls);
	CHECK(!libc_is_rewritten());
	forward_confined();
	CHECK(!sigaction(SIGUSR1, NULL, &seen) && seen.sa_handler == make_many_calls);
	CHECK(!memsc_trap(SYS_rt_sigaction, SIGUSR1, NULL, in_kernel, sizeof(long)));
	CHECK(in_kernel[0] != make_many_calls);
}

static int wake_pipe[2];

static void wake_and_write(int signal)
{
	confine();
	make_many_calls(signal);
	CHECK(write(wake_pipe[1], "x", 1) == 1);
}

/* The read restarts at a site whose head has changed meanwhile. */
SCENARIO(in_handler)
{
	struct itimerval soon = { .it_value.tv_usec = 20000 };
	char byte;

	CHECK(!pipe(wake_pipe) && !libc_is_rewritten());
	signal(SIGALRM, wake_and_write);
	setitimer(ITIMER_REAL, &soon, NULL);
	CHECK(read(wake_pipe[0], &byte, 1) == 1);
	forward_confined();
}

SCENARIO(in_vfork_child)
{
	pid_t child = vfork();

	if (!child) {
		confine();
		make_many_calls(0);
		_exit(0);
	}
	CHECK(waitpid(child, NULL, 0) == child && !libc_is_rewritten());
	forward_confined();
}

static void *wait_for_ever(void *unused)
{
	pause();
	return unused;
}

SCENARIO(thread)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, wait_for_ever, NULL));
}

SCENARIO(unseen_thread)
{
	typeof(pthread_create) *create = libc_function("pthread_create");
	pthread_t thread;

	CHECK(!create(&thread, NULL, wait_for_ever, NULL));
	forward_confined();
}

SCENARIO(breakpoint)
{
	unsigned char *code = libc_function("unshare");
	void *page = (void *)((unsigned long)code & -4096UL);

	CHECK(!mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC));
	*code = OPCODE_BREAKPOINT;
	forward_confined();
	CHECK(*code == OPCODE_BREAKPOINT);
}

SCENARIO(dropping_root)
{
	confine();
	CHECK(!setgid(NOBODY) && !setuid(NOBODY));
	CHECK(!prctl(PR_SET_DUMPABLE, 1));
	forward_confined();
}

static void kill_for_ioctl_and_writable_code(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(*code), code };

	CHECK(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
}

SCENARIO(own_filter)
{
	kill_for_ioctl_and_writable_code();
	confine();
	make_many_calls(0);
}

/* Strict mode allows little but write. */
SCENARIO(looked_up_filter)
{
	typeof(prctl) *own_prctl = libc_function("prctl");
	int fd = open("/dev/null", O_WRONLY), status;
	pid_t child = fork();

	if (!child) {
		CHECK(!own_prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0, 0, 0));
		for (int i = 0; i < MANY_CALLS; i++)
			CHECK(write(fd, "x", 1) == 1);
		memsc_trap(__NR_exit, 0);
	}
	CHECK(waitpid(child, &status, 0) == child && !status);
}

SCENARIO(key_and_filter)
{
	pthread_key_t key;

	CHECK(!pthread_key_create(&key, NULL) && !pthread_setspecific(key, &key));
	kill_for_ioctl_and_writable_code();
	CHECK(pthread_getspecific(key) == &key);
}

SCENARIO(inherited_filter)
{
	kill_for_ioctl_and_writable_code();
	confine();
	CHECK(!execl("/proc/self/exe", "probe", "many_calls", NULL));
}
