// SPDX-License-Identifier: MIT
/* What becomes of serial calls when their thread ends, or their process exits or execs. */
#include <memsc_typed.h>

#include "conformance.h"
#include "posters.h"

#define PIECE 8192L
#define TOTAL (WRITES * PIECE)

/* Each piece is filled with its number. */
static char pieces[WRITES][PIECE];

/* They are more than a pipe holds, so most are pending until its reader comes. */
static void *post_pieces(void *fd)
{
	for (int i = 0; i < WRITES; i++)
		MUST(memsc_write(memsc_thread_ring(), (long)fd, memset(pieces[i], i, PIECE),
				 PIECE));
	return NULL;
}

/* Reads to the end, once the pipe's writer has had @late_ms to give up. Counts the bytes in place. */
static long read_pieces(int fd, int late_ms)
{
	char block[PIECE];
	long total = 0, right = 0;

	is_readable(fd, -1);
	poll(&(struct pollfd){ .fd = fd }, 1, late_ms);
	for (long got; (got = MUST(read(fd, block, sizeof(block))));)
		for (long i = 0; i < got; i++)
			right += block[i] == total++ / PIECE;
	return right == total ? total : -1;
}

static void *post_and_end(void *fd)
{
	in_thread(post_pieces, fd);
	close((long)fd);
	return NULL;
}

TEST_F(api, a_threads_end_finishes_its_serial_writes)
{
	pthread_t thread;

	MUST(-pthread_create(&thread, NULL, post_and_end, (void *)(long)self->pipe.out));
	EXPECT_EQ(TOTAL, read_pieces(self->pipe.in, 50));
	pthread_join(thread, NULL);
}

#ifndef __SANITIZE_THREAD__
/* ThreadSanitizer does not let the child of a threaded process start threads. */

static void *submit_pieces(void *fd)
{
	post_pieces(fd);
	memsc_submit();
	return NULL;
}

static void exec_true(int status)
{
	execlp("true", "true", NULL);
	_exit(status + 1);
}

static void finish_and_exit_at_once(int status)
{
	memsc_finish();
	_exit(status);
}

static void (*const ways[])(int) = { exit, exec_true, finish_and_exit_at_once };

/* Leaves with the pieces pending on @fd. Another thread posts them if there is a @then for it. */
static void leave_pieces(int fd, void (*then)(void), void (*leave)(int status))
{
	struct poster poster = { submit_pieces, then, fd, { 0 } };

	if (then)
		start_poster(&poster);
	else
		post_pieces((void *)(long)fd);
	leave(0);
}

TEST_F(api, exit_and_exec_finish_the_serial_writes_of_all_threads)
{
	void (*const behaviours[])(void) = { NULL, stay_away, look_briefly, memsc_wait_all };

	for (size_t i = 0; i < ARRAY_SIZE(ways) * ARRAY_SIZE(behaviours); i++) {
		struct channel pipe = make_pipe();
		pid_t child = fork_quietly();

		if (!child)
			leave_pieces(pipe.out, behaviours[i / ARRAY_SIZE(ways)],
				     ways[i % ARRAY_SIZE(ways)]);
		close(pipe.out);
		EXPECT_EQ(TOTAL, read_pieces(pipe.in, 50)) TH_LOG("in round %zu", i);
		EXPECT_EQ(0, status_of(child));
	}
}

#define STUCK_PEERS 40

/* At a second each, the stuck peers would outlast this case's time limit. */
TEST_F(api, stuck_peers_share_one_wait_and_do_not_cost_a_pager_its_output)
{
	static char block[1 << 17];
	pid_t children[ARRAY_SIZE(ways)];
	struct channel pagers[ARRAY_SIZE(ways)];

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		pagers[i] = make_pipe();
		children[i] = fork_quietly();
		if (!children[i]) {
			MUST(memsc_reserve(STUCK_PEERS + WRITES));
			MUST(dup2(pagers[i].out, STDOUT_FILENO));
			for (int peer = 0; peer < STUCK_PEERS; peer++)
				MUST(memsc_write(memsc_thread_ring(), make_pipe().out, block,
						 sizeof(block)));
			leave_pieces(STDOUT_FILENO, NULL, ways[i]);
		}
		close(pagers[i].out);
	}
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		EXPECT_EQ(TOTAL, read_pieces(pagers[i].in, i ? 0 : 1300));
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		EXPECT_EQ(0, status_of(children[i]));
}

TEST_F(api, a_stuck_peer_does_not_cost_a_slow_one_its_data)
{
	static char block[1 << 17];
	pid_t child = fork_quietly();

	if (!child) {
		MUST(memsc_write(memsc_thread_ring(), make_pipe().out, block, sizeof(block)));
		leave_pieces(self->pipe.out, NULL, exec_true);
	}
	close(self->pipe.out);
	EXPECT_EQ(TOTAL, read_pieces(self->pipe.in, 50));
	EXPECT_EQ(0, status_of(child));
}

static void prepare_another(void)
{
	MUST(memsc_prepare_async(SYS_getppid));
	pause();
}

TEST_F(api, an_unsubmitted_call_does_not_cost_a_pager_the_submitted_ones)
{
	pid_t child = fork_quietly();

	if (!child) {
		MUST(dup2(self->pipe.out, STDOUT_FILENO));
		leave_pieces(STDOUT_FILENO, prepare_another, exit);
	}
	close(self->pipe.out);
	EXPECT_EQ(TOTAL, read_pieces(self->pipe.in, 1300));
	EXPECT_EQ(0, status_of(child));
}

struct racer {
	int file;
	long written;
	bool done;
};

/* Cancels every third call, and adds up the results. The ring grows meanwhile. */
static void *write_and_cancel(void *argument)
{
	struct racer *racer = argument;

	for (int round = 0; round < 200; round++) {
		memsc_idx calls[8];

		for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
			calls[i] = MUST(
				memsc_write(memsc_thread_ring(), racer->file, "01234567" + i, 1));
		memsc_submit();
		MUST(memsc_reserve(64 + 8 * round));
		for (int i = round % 4; i; i--)
			sched_yield();
		for (size_t i = 1; i < ARRAY_SIZE(calls); i += 3)
			memsc_cancel(calls[i]);
		for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
			racer->written += memsc_retval(calls[i]) == 1;
	}
	MUST(memsc_wait_all_for(0));
	__atomic_store_n(&racer->done, true, __ATOMIC_RELAXED);
	return NULL;
}

TEST_F(api, serial_calls_keep_their_order_and_results_beside_failing_execs)
{
	struct racer racer = { .file = make_file("file", "") };
	char bytes[200 * 8];
	pthread_t thread;
	long size;

	MUST(-pthread_create(&thread, NULL, write_and_cancel, &racer));
	while (!__atomic_load_n(&racer.done, __ATOMIC_RELAXED))
		ASSERT_EQ(-1, execl("/nowhere", "nowhere", NULL));
	pthread_join(thread, NULL);
	size = pread(racer.file, bytes, sizeof(bytes), 0);
	ASSERT_EQ(racer.written, size);
	for (long i = 1; i < size; i++)
		ASSERT_TRUE(bytes[i] > bytes[i - 1] || (bytes[i] == '0' && bytes[i - 1] >= '6'));
}
#endif

TEST_HARNESS_MAIN
