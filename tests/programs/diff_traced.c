// SPDX-License-Identifier: MIT
/* A program for strace and gdb to attach to, paced by lines on stdin. */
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
	syscall(SYS_getpgrp);
	say("made %d calls", CALLS);
	await_line();
	/* A thread that has been traced tries again only now and then. */
	for (int i = 0; i < 20000; i++)
		getuid();
	say("forwarding: %d", reads_are_forwarded(counters));
}
