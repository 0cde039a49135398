/* SPDX-License-Identifier: MIT */
/* Ordered writes that are still pending when their process ends, and threads that post them. */
#ifndef POSTERS_H
#define POSTERS_H

#include "support.h"

#define WRITES 30

/* The sleep keeps every write pending for longer than an exit takes. */
static inline void *post_writes(void *fd)
{
	static const struct timespec pause = { 0, 20 * MS };

	MUST(memsc_add(SYS_nanosleep, &pause, NULL));
	for (int i = 0; i < WRITES; i++)
		MUST(memsc_add(SYS_write, fd, "0123456789", 10L));
	return NULL;
}

static inline pid_t fork_quietly(void)
{
	fflush(NULL);
	return MUST(fork());
}

/* What a thread posts before another one exits, and what it does then. */
struct poster {
	void *(*post)(void *fd);
	void (*then)(void);
	long fd;
	struct channel posted;
};

static inline void *run_poster(void *argument)
{
	const struct poster *poster = argument;

	poster->post((void *)poster->fd);
	put(poster->posted.out, "x");
	for (;;)
		poster->then();
	return NULL;
}

static inline void start_poster(struct poster *poster)
{
	pthread_t thread;

	poster->posted = make_pipe();
	MUST(-pthread_create(&thread, NULL, run_poster, poster));
	is_readable(poster->posted.in, -1);
}

static inline void stay_away(void)
{
	pause();
}

/* Where the first call bounces, this takes it on, and leaves the others stalled behind it. */
static inline void look_briefly(void)
{
	memsc_wait_all_for(10 * MS);
	pause();
}

/* Closes a terminal from make_terminal() that nobody else has open. Returns the bytes written to it. */
static inline long typed_on(struct channel terminal)
{
	char block[512];
	long total = 0;

	close(terminal.in);
	for (long got; (got = read(terminal.out, block, sizeof(block))) > 0;)
		total += got;
	close(terminal.out);
	return total;
}

#endif
