// SPDX-License-Identifier: MIT
/* Chains. */
#include "conformance.h"

#define FD MEMSC_STEP_REF(0)
#define CLOSE_FIRST(result)                                       \
	{                                                         \
		SYS_close, FD | MEMSC_STEP_CLEANUP, { 0 }, result \
	}

static long run(const struct memsc_step *steps, unsigned int count)
{
	return memsc_retval(memsc_add_chain(steps, count, MEMSC_FOREVER));
}

static bool is_open(long fd)
{
	return fcntl(fd, F_GETFD) >= 0;
}

TEST_F(api, open_fstat_read_close_is_one_call)
{
	struct stat status;
	long results[4];
	const struct memsc_step steps[] = {
		{ SYS_openat, 0, { AT_FDCWD, (long)"file", O_RDONLY }, &results[0] },
		{ SYS_fstat, FD, { 0, (long)&status }, &results[1] },
		{ SYS_read, FD, { 0, (long)self->buffer, 64 }, &results[2] },
		CLOSE_FIRST(&results[3]),
	};
	struct memsc_completion done[4];

	make_file("file", "hello");
	memsc_set_user(memsc_add_chain(steps, 4, MEMSC_FOREVER), 42);
	ASSERT_EQ(1, memsc_reap(done, 4, MEMSC_FOREVER));
	EXPECT_EQ(42UL, done[0].user);
	EXPECT_EQ(5, done[0].result);
	EXPECT_STREQ("hello", self->buffer);
	EXPECT_EQ(5, status.st_size);
	EXPECT_GT(results[0], 2);
	EXPECT_EQ(0, results[1]);
	EXPECT_EQ(5, results[2]);
	EXPECT_EQ(0, results[3]);
	EXPECT_EQ(1, count_copies(&status));
	EXPECT_EQ(4UL, counters().served + counters().trapped);
}

TEST_F(api, a_step_takes_several_results_in_any_argument)
{
	const struct memsc_step steps[] = {
		{ SYS_read, 0, { self->pipe.in, (long)self->buffer, 64 }, NULL },
		{ SYS_openat, 0, { AT_FDCWD, (long)"copy", O_WRONLY | O_CREAT, 0600 }, NULL },
		{ SYS_pwrite64,
		  FD | MEMSC_STEP_REF(2) | MEMSC_STEP_REF(3),
		  { 1, (long)self->buffer, 0, 0 },
		  NULL },
	};
	memsc_idx chain = memsc_add_chain(steps, 3, MEMSC_FOREVER);
	struct stat status;

	EXPECT_BLOCKED(chain);
	EXPECT_EQ(-1, access("copy", F_OK));
	put(self->pipe.out, "abc");
	EXPECT_EQ(3, memsc_retval(chain));
	MUST(stat("copy", &status));
	EXPECT_EQ(6, status.st_size);
}

TEST_F(api, a_failure_stops_all_but_the_clean_up)
{
	long results[4];
	const struct memsc_step steps[] = {
		{ SYS_openat, 0, { AT_FDCWD, (long)".", O_RDONLY }, &results[0] },
		{ SYS_read, FD, { 0, (long)self->buffer, 64 }, &results[1] },
		{ SYS_mkdirat, 0, { AT_FDCWD, (long)"never", 0700 }, &results[2] },
		CLOSE_FIRST(&results[3]),
	};

	EXPECT_EQ(-EISDIR, run(steps, 4));
	EXPECT_EQ(-EISDIR, results[1]);
	EXPECT_EQ(-ECANCELED, results[2]);
	EXPECT_EQ(0, results[3]);
	EXPECT_EQ(-1, access("never", F_OK));
}

TEST_F(api, a_clean_up_is_skipped_only_if_it_refers_to_a_failed_step)
{
	long closed, written;
	const struct memsc_step steps[] = {
		{ SYS_openat, 0, { AT_FDCWD, (long)"missing", O_RDONLY }, NULL },
		CLOSE_FIRST(&closed),
		{ SYS_write, MEMSC_STEP_CLEANUP, { self->pipe.out, (long)"x", 1 }, &written },
	};

	EXPECT_EQ(-ENOENT, run(steps, 3));
	EXPECT_EQ(-ECANCELED, closed);
	EXPECT_EQ(1, written);
}

TEST_F(api, a_failed_clean_up_fails_the_chain)
{
	const struct memsc_step steps[] = {
		{ SYS_getppid, 0, { 0 }, NULL },
		{ SYS_close, MEMSC_STEP_CLEANUP, { -1 }, NULL },
	};

	EXPECT_EQ(-EBADF, run(steps, 2));
}

TEST_F(api, a_cancel_or_a_deadline_still_runs_the_clean_up)
{
	const struct timespec hour = { 3600, 0 }, brief = { 0, 5 * MS };
	long results[5];
	struct memsc_step steps[] = {
		{ SYS_dup, 0, { self->pipe.in }, &results[0] },
		{ SYS_write, 0, { self->pipe.out, (long)"x", 1 }, NULL },
		{ SYS_nanosleep, 0, { (long)&hour }, &results[2] },
		{ SYS_nanosleep, MEMSC_STEP_CLEANUP, { (long)&brief }, &results[3] },
		CLOSE_FIRST(&results[4]),
	};
	struct channel empty = make_pipe();

	for (int parked = 0; parked < 2; parked++) {
		memsc_idx chain = memsc_add_chain(steps, 5, MEMSC_FOREVER);

		while (bytes_in(self->pipe.in) == parked)
			EXPECT_BLOCKED(chain);
		EXPECT_BLOCKED(chain);
		EXPECT_EQ(0, memsc_cancel(chain));
		EXPECT_EQ(-ECANCELED, results[2]);
		EXPECT_EQ(0, results[3]);
		EXPECT_EQ(0, results[4]);
		EXPECT_EQ(-ECANCELED, memsc_retval(chain));
		steps[2] = (struct memsc_step){
			SYS_read, 0, { empty.in, (long)self->buffer, 1 }, &results[2]
		};
	}
	/* On a crowded machine the deadline may pass before the first step. */
	EXPECT_EQ(-ETIME, memsc_retval(memsc_add_chain(steps, 5, 20 * MS)));
	EXPECT_EQ(0, results[3]);
	EXPECT_EQ(results[0] < 0 ? -ECANCELED : 0, results[4]);
}

TEST_F(api, no_descriptor_leaks_whenever_a_chain_is_cancelled)
{
	struct stat status;
	const struct memsc_step steps[] = {
		{ SYS_openat, 0, { AT_FDCWD, (long)"file", O_RDONLY }, NULL },
		{ SYS_read, 0, { self->pipe.in, (long)self->buffer, 1 }, NULL },
		CLOSE_FIRST(NULL),
	};

	MUST(fstat(make_file("file", ""), &status));
	for (int i = 0; i < 100; i++) {
		memsc_idx chain = memsc_add_chain(steps, 3, MEMSC_FOREVER);

		memsc_wait_for(chain, i % 10 * 20000);
		ASSERT_EQ(0, memsc_cancel(chain));
		ASSERT_EQ(-ECANCELED, memsc_retval(chain));
	}
	EXPECT_EQ(1, count_copies(&status));
}

TEST_F(api, each_step_takes_room_and_gives_it_back)
{
	struct memsc_step steps[MEMSC_MAX_STEPS];
	long last = 0, untouched = 7;
	memsc_idx chains[4];

	for (int i = 0; i < MEMSC_MAX_STEPS; i++)
		steps[i] = (struct memsc_step){
			SYS_write, 0, { self->pipe.out, (long)"x", 1 }, &last
		};
	for (int round = 0; round < 10; round++) {
		for (int i = 0; i < 4; i++)
			chains[i] = memsc_add_chain(steps, MEMSC_MAX_STEPS, MEMSC_FOREVER);
		ASSERT_EQ(-EAGAIN, memsc_add(SYS_getppid));
		ASSERT_EQ(-EAGAIN, memsc_add_chain(steps, 1, MEMSC_FOREVER));
		for (int i = 0; i < 4; i++)
			ASSERT_EQ(1, memsc_retval(chains[(i + round) % 4]));
	}
	EXPECT_EQ(640, bytes_in(self->pipe.in));

	/* Nor does a later call in the same slot inherit a step's result pointer. */
	steps[0].result = &untouched;
	EXPECT_EQ(1, run(steps, 1));
	last = untouched = 7;
	for (int i = 0; i < 64; i++)
		memsc_add_async(SYS_getppid);
	memsc_wait_all();
	EXPECT_EQ(14, last + untouched);
}

TEST_F(api, a_bad_chain_is_refused_whole)
{
	struct memsc_step steps[MEMSC_MAX_STEPS + 1] = {
		{ SYS_close, 0, { self->pipe.in }, NULL },
		{ SYS_close, FD, { 1 }, NULL },
	};

	EXPECT_EQ(-EINVAL, run(steps, 2));
	steps[1].args[0] = -1;
	EXPECT_EQ(-EINVAL, run(steps, 2));
	steps[1].flags = 1U << 6;
	EXPECT_EQ(-EINVAL, run(steps, 2));
	steps[1] = (struct memsc_step){ SYS_clone, 0, { 0 }, NULL };
	EXPECT_EQ(-EOPNOTSUPP, run(steps, 2));
	steps[1] = (struct memsc_step){ SYS_fcntl, MEMSC_STEP_REF(1), { 0, 0 }, NULL };
	EXPECT_EQ(-EOPNOTSUPP, run(steps, 2));
	EXPECT_EQ(-EINVAL, run(steps, 0));
	EXPECT_EQ(-EINVAL, run(steps, MEMSC_MAX_STEPS + 1));
	EXPECT_EQ(-EINVAL, run(NULL, 1));
	EXPECT_TRUE(is_open(self->pipe.in));
}

TEST_HARNESS_MAIN
