// SPDX-License-Identifier: MIT
/*
 * usage: isolated CPU
 *
 * An ordinary program, which knows nothing of memsc. One thread keeps to CPU, and computes and
 * writes in turn. Its siblings stay on the other CPUs, blocked in read.
 */
#include <sched.h>

#include "calls.h"
#include "scoreboard.h"
#include "threaded/common.h"

#define SIBLINGS 2
#define PAUSE_NS 5000
#define RECORD_SIZE 64

static void *wait_for_end(void *unused)
{
	char byte;

	pthread_setname_np(pthread_self(), SIBLING_NAME);
	if (read(STDIN_FILENO, &byte, 1) < 0)
		err(1, "read");
	return unused;
}

static void *write_records(void *cpu)
{
	static const char record[RECORD_SIZE];
	struct scoreboard *board = scoreboard_open();
	int fd = open("journal", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET((long)cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "cannot move to CPU %ld", (long)cpu);
	while (!board->over) {
		if (pwrite(fd, record, sizeof(record), 0) != sizeof(record))
			err(1, "cannot write the journal");
		scoreboard_count(board, 0);
		for (int64_t since = scoreboard_now(); scoreboard_now() - since < PAUSE_NS;)
			;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[SIBLINGS + 1];

	if (argc != 2)
		errx(2, "give the isolated CPU");
	for (int i = 0; i < SIBLINGS; i++)
		threads[i] = start_thread(wait_for_end, 0);
	threads[SIBLINGS] = start_thread(write_records, strtol(argv[1], NULL, 10));
	join_threads(threads, SIBLINGS + 1);
	return 0;
}
