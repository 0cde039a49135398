// SPDX-License-Identifier: MIT
/* Two threads take turns, by way of one mutex and one condition variable. */
#include "common.h"
#include "scoreboard.h"

/* Odd, so that both directions are timed. */
#define TIMED_TURNS 61

static struct scoreboard *board;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Guarded by the lock. */
static long turn;
static int64_t handed;
static bool finished;

static void *play(void *argument)
{
	for (long mine = (long)argument;; mine += 2) {
		bool last;

		pthread_mutex_lock(&lock);
		while (turn % 2 != mine % 2)
			pthread_cond_wait(&changed, &lock);
		scoreboard_end(board, handed);
		if (turn != mine)
			errx(1, "turn %ld came in place of turn %ld", turn, mine);
		scoreboard_count(board, 0);
		finished |= board->over;
		last = finished;
		handed = scoreboard_begin(++turn, TIMED_TURNS);
		pthread_mutex_unlock(&lock);
		pthread_cond_signal(&changed);
		if (last)
			return NULL;
	}
}

int main(void)
{
	pthread_t threads[2];

	board = scoreboard_open();
	threads[0] = start_thread(play, 0);
	threads[1] = start_thread(play, 1);
	join_threads(threads, 2);
	return 0;
}
