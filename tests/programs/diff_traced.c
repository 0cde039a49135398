// SPDX-License-Identifier: MIT
/* A program for strace and gdb to attach to, paced by lines on stdin. */
#include <sys/uio.h>

#include "diff_scenario.h"

#define CALLS 50

static void await_line(void)
{
	char line[16];

	ASSURE(read(STDIN_FILENO, line, sizeof(line)) > 0);
}

SCENARIO(make_calls_while_traced)
{
	int counters = open_own_counters();

	say("forwarding: %d", reads_are_forwarded(counters));
	await_line();
	for (int i = 0; i < CALLS; i++)
		getppid();
#ifdef SYS_getpgrp
	syscall(SYS_getpgrp);
#else
	syscall(SYS_getpgid, 0);
#endif
	say("made %d calls", CALLS);
	await_line();
	/* A thread that has been traced tries again only now and then. */
	for (int i = 0; i < 20000; i++)
		syscall(SYS_getuid);
	say("forwarding: %d", reads_are_forwarded(counters));
}

static int ends[2];

static void *park_in_read(void *unused)
{
	await(ends);
	return unused;
}

static void *park_in_sleep(void *unused)
{
	sleep(3600);
	return unused;
}

/* A scheduled thread makes these two calls through its ring, even if they need not wait. */
static void *pass_byte(void *unused)
{
	struct iovec byte = { (char[]){ 'x' }, 1 };

	MUST(writev(ends[1], &byte, 1));
	MUST(readv(ends[0], &byte, 1));
	return unused;
}

SCENARIO(park_threads_until_told)
{
	pthread_t reader;

	MUST(pipe(ends));
	join(start_thread(pass_byte, NULL));
	reader = start_thread(park_in_read, NULL);
	pthread_setname_np(reader, "reader");
	pthread_setname_np(start_thread(park_in_sleep, NULL), "sleeper");
	while (!who_sleeps_in(getpid(), "pipe_read") && !is_parked(getpid()))
		;
	say("parked");
	await_line();
	post(ends);
	join(reader);
}
