// SPDX-License-Identifier: MIT
/* Threads that each block in a read of their own eventfd, until standard input ends. */
#include <sys/eventfd.h>

#include "common.h"
#include "scoreboard.h"

static struct scoreboard *board;
static int *events;

static void *await(void *argument)
{
	long self = (long)argument;
	uint64_t value;

	board->lanes[0].done++;
	if (read(events[self], &value, sizeof(value)) != sizeof(value))
		err(1, "read");
	if (value != (uint64_t)self + 1)
		errx(1, "thread %ld read another's value", self);
	return NULL;
}

int main(int argc, char **argv)
{
	long count = number_argument(argc, argv, 1, "the number of threads");
	pthread_t *threads = zeroed(count, sizeof(*threads));
	char byte;

	board = scoreboard_open();
	events = zeroed(count, sizeof(*events));
	for (long i = 0; i < count; i++) {
		events[i] = eventfd(0, 0);
		if (events[i] < 0)
			err(1, "eventfd");
		threads[i] = start_thread(await, i);
	}
	if (read(STDIN_FILENO, &byte, 1))
		errx(1, "standard input did not end");
	for (long i = 0; i < count; i++)
		if (eventfd_write(events[i], i + 1))
			err(1, "write");
	join_threads(threads, count);
	free(threads);
	return 0;
}
