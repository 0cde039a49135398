// SPDX-License-Identifier: MIT
/* Arguments, the area, budgets, restarts and ends of a run. */
#include <limits.h>
#include <sys/mman.h>

#include "fixture.h"

TEST_F(prog, takes_eight_arguments_and_returns_64_bits)
{
	long args[] = { SCRIPT(OP(DIGITS)), 1, 2, 3, 4, 5, 6, 7 + (1L << 40) };

	EXPECT_EQ(1234567 + (1L << 40), run_with(self, args, 8));
	EXPECT_EQ(1200000, run_with(self, args, 3));
	EXPECT_EQ(-EINVAL, run_with(self, args, 9));
	EXPECT_EQ(2UL, passes(self->prog).kernel_passes + passes(self->prog).user_passes);
}

TEST_F(prog, the_area_keeps_its_state_and_is_the_handles_own)
{
	struct memsc_prog *other;

	EXPECT_EQ(3, RUN(times(3, OP(COUNT, 99))));
	EXPECT_EQ(4, RUN(OP(COUNT, 99)));
	self->area->counters[99] = 41;
	EXPECT_EQ(42, RUN(OP(COUNT, 99)));
	EXPECT_EQ(AT(DATA), RUN(OP(KINDS)));
	ASSERT_EQ(0,
		  memsc_prog_open(&other, variant->in_kernel ? "script" : NULL, &script_program));
	EXPECT_EQ(0, ((struct script *)memsc_prog_area(other))->counters[99]);
	EXPECT_EQ(0, memsc_prog_close(other));
}

TEST_F(prog, an_index_out_of_range_stops_the_pass_and_harms_nothing)
{
	static const char zeros[sizeof(DATA)];
	const long bad[] = { SCRIPT_COUNTERS, -1, 1L << 40 };

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(-EFAULT, RUN(OP(COUNT, bad[i]), TELL));
	EXPECT_EQ(0, bytes_in(self->pipe.in));
	EXPECT_EQ(0, memcmp(DATA, zeros, sizeof(zeros)));
	EXPECT_EQ(1, RUN(OP(COUNT, 0)));
}

TEST_F(prog, copies_are_checked)
{
	char *pages =
		mmap(NULL, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memset(pages, 'x', 2 * 4096);
	ASSERT_EQ(0, mprotect(pages + 2 * 4096, 4096, PROT_NONE));
	EXPECT_EQ(0, RUN(OP(COPY, AT(DATA), AT(pages + 1), 8191)));
	EXPECT_EQ(8191UL, strspn(DATA, "x"));
	strcpy(DATA, "out");
	EXPECT_EQ(0, RUN(OP(COPY, AT(pages), AT(DATA), 4)));
	EXPECT_STREQ("out", pages);

	EXPECT_EQ(-EFAULT, RUN(OP(COPY, AT(DATA), AT(pages + 1), 8192)));
	EXPECT_EQ(-EFAULT, RUN(OP(COPY, AT("read-only"), AT(DATA), 1)));
	EXPECT_EQ(-EFAULT, RUN(OP(COPY, AT(DATA), -4096L, 1)));
	EXPECT_EQ(-EINVAL, RUN(OP(COPY, AT(DATA), AT(pages), -1)));
}

TEST_F(prog, has_a_clock_and_random_numbers)
{
	long before = now(), during = RUN(OP(RANDOM), OP(RANDOM), OP(RANDOM), OP(CLOCK));

	EXPECT_LE(before, during);
	EXPECT_LE(during, now());
	EXPECT_TRUE(RESULT(0) != RESULT(1) || RESULT(1) != RESULT(2));
}

TEST_F(prog, the_budget_of_calls_ends_the_run)
{
	EXPECT_EQ(1, RUN(times(SCRIPT_CALLS, TELL)));
	EXPECT_EQ(-EDQUOT, RUN(times(SCRIPT_CALLS + 5, TELL), OP(COUNT, 0)));
	EXPECT_EQ(2 * SCRIPT_CALLS, bytes_in(self->pipe.in));
	EXPECT_EQ(0, self->area->counters[0]);
}

TEST_F(prog, the_budget_of_time_ends_a_loop)
{
	EXPECT_EQ(-ETIMEDOUT, RUN(times(LONG_MAX, OP(COUNT, 0)), TELL));
	EXPECT_LT(100, self->area->counters[0]);
	EXPECT_EQ(0, bytes_in(self->pipe.in));
}

/* Far fewer rounds than the kernel's own limit on loops allows. */
TEST_F(prog, the_budget_of_time_ends_slow_work)
{
	long size = 1 << 24;
	char *memory = calloc(2, size);

	EXPECT_EQ(-ETIMEDOUT, RUN(times(60000, OP(COPY, AT(memory), AT(memory + size), size))));
	free(memory);
}

TEST_F(prog, each_pass_has_budgets_of_its_own)
{
	EXPECT_EQ(3, RUN(times(SCRIPT_CALLS, TELL), OP(RESTART_TIMES, 3)));
	EXPECT_EQ(4 * SCRIPT_CALLS, bytes_in(self->pipe.in));
	EXPECT_EQ(4UL, passes(self->prog).kernel_passes + passes(self->prog).user_passes);
}

/* Leaves a run that does not sleep the time for many passes. */
static void *answer(void *pipes)
{
	struct channel *pipe = pipes;
	char byte;

	MUST(read(pipe[0].in, &byte, 1));
	usleep(20000);
	put(pipe[1].out, "hello");
	return NULL;
}

TEST_F(prog, restarts_once_when_its_file_is_ready)
{
	struct channel pipes[] = { self->pipe, make_pipe() };
	pthread_t thread;

	ASSERT_EQ(0, pthread_create(&thread, NULL, answer, pipes));
	EXPECT_EQ(5, RUN(OP(COUNT, 0), TELL, SYS(read, pipes[1].in, AT(DATA), 9),
			 OP(RETRY, pipes[1].in, POLLIN)));
	pthread_join(thread, NULL);
	EXPECT_STREQ("hello", DATA);
	EXPECT_GE(2, self->area->counters[0]);
}

TEST_F(prog, any_of_its_files_restarts_it)
{
	struct channel idle = make_pipe();
	memsc_idx run =
		POST(MEMSC_FOREVER, TELL, OP(RESTART_ON, idle.in, POLLIN),
		     OP(RESTART_ON, self->pipe.in, POLLIN), OP(RESTART_ON, idle.in, POLLIN));

	AWAIT(memsc_ready(run) || bytes_in(self->pipe.in) > 2);
	EXPECT_EQ(0, memsc_cancel(run));
	EXPECT_EQ(-EINTR, memsc_retval(run));
}

TEST_F(prog, waits_for_at_most_four_files)
{
	EXPECT_EQ(-E2BIG, RUN(times(5, OP(RESTART_ON, self->pipe.in, POLLIN))));
}

TEST_F(prog, a_cancel_ends_a_run_that_waits)
{
	struct channel idle = make_pipe();
	memsc_idx run = POST(MEMSC_FOREVER, TELL, times(4, OP(RESTART_ON, idle.in, POLLIN)));

	EXPECT_BLOCKED(run);
	AWAIT(memsc_ready(run) || bytes_in(self->pipe.in));
	EXPECT_EQ(getpid(), ASYNC(getpid));
	EXPECT_EQ(-EBUSY, memsc_prog_run(self->prog, NULL, 0));
	EXPECT_EQ(-EBUSY, memsc_add_prog(self->prog, NULL, 0, MEMSC_FOREVER));
	EXPECT_EQ(-EBUSY, memsc_prog_close(self->prog));
	EXPECT_EQ(0, memsc_cancel(run));
	EXPECT_EQ(-EINTR, memsc_retval(run));
	EXPECT_EQ(1, bytes_in(self->pipe.in));
	EXPECT_EQ(1, RUN(OP(COUNT, 0)));
}

TEST_F(prog, a_run_that_never_waits_takes_turns_and_can_be_cancelled)
{
	memsc_idx run = POST(MEMSC_FOREVER, TELL, OP(RESTART_TIMES, LONG_MAX));

	AWAIT(memsc_ready(run) || bytes_in(self->pipe.in));
	EXPECT_EQ(getpid(), ASYNC(getpid));
	EXPECT_EQ(getpid(), CALL(getpid));
	EXPECT_EQ(0, memsc_cancel(run));
	EXPECT_EQ(-EINTR, memsc_retval(run));
}

TEST_F(prog, a_timeout_says_whether_the_run_had_begun)
{
	for (long timeout = 0; timeout < 50 * MS; timeout = 4 * timeout + 1000) {
		long before = self->area->counters[0];
		long result = memsc_retval(
			POST(timeout, OP(COUNT, 0), OP(RESTART_ON, self->pipe.in, POLLIN)));

		EXPECT_EQ(self->area->counters[0] == before ? -ETIME : -EINTR, result);
	}
}

TEST_F(prog, closing_the_ring_ends_its_runs)
{
	memsc_idx run = POST(MEMSC_FOREVER, TELL, OP(RESTART_ON, make_pipe().in, POLLIN));

	AWAIT(memsc_ready(run) || bytes_in(self->pipe.in));
	memsc_unregister();
	EXPECT_EQ(1, RUN(OP(COUNT, 0)));
}

static void nothing(int signal __attribute__((unused)))
{
}

TEST_F(prog, a_handler_ends_a_trapped_run_that_waits)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	struct itimerspec often = { { 0, 20 * MS }, { 0, 20 * MS } };
	long count = SCRIPT(OP(RESTART_ON, self->pipe.in, POLLIN));
	timer_t timer;

	signal(SIGUSR1, nothing);
	MUST(timer_create(CLOCK_MONOTONIC, &event, &timer));
	MUST(timer_settime(timer, 0, &often, NULL));
	EXPECT_EQ(-EINTR, memsc_prog_run(self->prog, &count, 1));
	timer_delete(timer);
}

TEST_F(prog, a_forked_child_cannot_use_the_handle)
{
	pid_t child = fork();

	if (!child)
		_exit(memsc_prog_run(self->prog, NULL, 0) != -EPERM ||
		      memsc_prog_area(self->prog) || memsc_prog_close(self->prog));
	EXPECT_EQ(0, status_of(child));
	EXPECT_EQ(1, RUN(OP(COUNT, 0)));
}

TEST_HARNESS_MAIN
