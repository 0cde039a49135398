// SPDX-License-Identifier: MIT
/*
 * Three threads take turns, by way of one mutex and a condition variable each. On two CPUs, each
 * turn thus needs a thread to be woken. Two threads could fall into step, and never wait at all.
 *
 * The arguments, if there are any, are the threads' CPUs.
 */
#include <sched.h>

#include "common.h"
#include "scoreboard.h"

#define THREADS 3
/* No multiple of THREADS, so that each thread's turns are timed. */
#define TIMED_TURNS 61

static struct scoreboard *board;
static char **cpus;
static pthread_cond_t my_turn[THREADS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Guarded by the lock. */
static long turn;
static int64_t handed;
static bool finished;

static void pin(const char *cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(strtol(cpu, NULL, 10), &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		err(1, "cannot move to CPU %s", cpu);
}

static void *play(void *argument)
{
	long self = (long)argument;

	if (cpus)
		pin(cpus[self]);
	for (long mine = self;; mine += THREADS) {
		bool last;

		pthread_mutex_lock(&lock);
		while (turn % THREADS != self)
			pthread_cond_wait(&my_turn[self], &lock);
		scoreboard_end(board, handed);
		if (turn != mine)
			errx(1, "turn %ld came in place of turn %ld", turn, mine);
		scoreboard_count(board, 0);
		finished |= board->over;
		last = finished;
		handed = scoreboard_begin(++turn, TIMED_TURNS);
		pthread_mutex_unlock(&lock);
		pthread_cond_signal(&my_turn[(self + 1) % THREADS]);
		if (last)
			return NULL;
	}
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	cpus = argc > THREADS ? argv + 1 : NULL;
	board = scoreboard_open();
	for (long i = 0; i < THREADS; i++)
		pthread_cond_init(&my_turn[i], NULL);
	for (long i = 0; i < THREADS; i++)
		threads[i] = start_thread(play, i);
	join_threads(threads, THREADS);
	return 0;
}
