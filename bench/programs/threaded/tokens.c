// SPDX-License-Identifier: MIT
/* A circle of threads. Each reads tokens from its own pipe and writes them to the next one's. */
#include <semaphore.h>

#include "common.h"
#include "scoreboard.h"

#define TIMED_HOPS 17

struct token {
	long id;
	long hops;
	int64_t sent;
};

static struct scoreboard *board;
static long thread_count, token_count, spread;
static int (*pipes)[2];
static sem_t retired;

static long holder(const struct token *token)
{
	return (token->id * spread / token_count + token->hops) % thread_count;
}

static void pass(struct token *token)
{
	token->sent = scoreboard_begin(token->id + token->hops, TIMED_HOPS);
	if (write(pipes[holder(token)][1], token, sizeof(*token)) != sizeof(*token))
		err(1, "write");
}

static void *relay(void *argument)
{
	long self = (long)argument;
	struct token token;
	ssize_t size;

	while ((size = read(pipes[self][0], &token, sizeof(token))) == sizeof(token)) {
		scoreboard_end(board, token.sent);
		if (token.id < 0 || token.id >= token_count || holder(&token) != self ||
		    token.hops != scoreboard_lane(board, token.id))
			errx(1, "thread %ld got token %ld out of turn", self, token.id);
		if (board->over) {
			sem_post(&retired);
			continue;
		}
		scoreboard_count(board, token.id);
		token.hops++;
		pass(&token);
	}
	if (size)
		err(1, "read returned %zd", size);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t *threads;

	thread_count = number_argument(argc, argv, 1, "the number of threads");
	token_count = number_argument(argc, argv, 2, "the number of tokens");
	spread = number_argument(argc, argv, 3, "the number of threads over which they start");
	if (token_count > SCOREBOARD_LANES)
		errx(2, "there can be %d tokens at most", SCOREBOARD_LANES);
	board = scoreboard_open();
	threads = zeroed(thread_count, sizeof(*threads));
	pipes = zeroed(thread_count, sizeof(*pipes));
	sem_init(&retired, 0, 0);

	for (long i = 0; i < thread_count; i++) {
		if (pipe(pipes[i]))
			err(1, "pipe");
		threads[i] = start_thread(relay, i);
	}
	for (long id = 0; id < token_count; id++)
		pass(&(struct token){ .id = id });
	/* A lost token keeps this waiting, which the harness reports. */
	for (long id = 0; id < token_count; id++)
		if (sem_wait(&retired))
			err(1, "sem_wait");
	for (long i = 0; i < thread_count; i++)
		close(pipes[i][1]);
	join_threads(threads, thread_count);
	free(threads);
	return 0;
}
