// SPDX-License-Identifier: MIT
/* Rings on which the module serves some calls and hands others back. */
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "filter.h"
#include "support.h"

TEST(a_bounced_call_keeps_its_place_in_the_order)
{
	int proc = MUST(open("/proc/version", O_RDONLY));
	struct channel pipe = make_pipe();
	char before[6] = "-----", after[11] = "";

	for (int i = 0; i < 20; i++) {
		memsc_add(SYS_write, pipe.out, before, 5L);
		memsc_add(SYS_pread64, proc, before, 5L, 0L);
		memsc_add(SYS_write, pipe.out, before, 5L);
	}
	memsc_wait_all();
	EXPECT_EQ(200, bytes_in(pipe.in));
	EXPECT_EQ(10, read(pipe.in, after, 10));
	EXPECT_STREQ("-----Linux", after);
	EXPECT_EQ(20UL, bounces("file"));
	EXPECT_EQ(20UL, counters().trapped);
	EXPECT_EQ(40UL, counters().served);
}

TEST(a_bounced_call_is_made_by_its_owner)
{
	struct signalfd_siginfo info;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	raise(SIGUSR1);
	EXPECT_EQ((long)sizeof(info), ASYNC(read, signalfd(-1, &set, 0), &info, sizeof(info)));
	EXPECT_EQ(1UL, bounces("file"));
}

TEST(the_descriptor_wakes_for_a_signal_that_was_sent_to_the_owner)
{
	struct signalfd_siginfo info;
	struct memsc_completion done;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGUSR1);
	sigprocmask(SIG_BLOCK, &set, NULL);
	for (int early = 0; early < 2; early++) {
		int file = MUST(signalfd(-1, &set, 0)), fd = early ? MUST(memsc_fd()) : -1;
		memsc_idx call = memsc_add_async(SYS_read, file, &info, sizeof(info));

		while (!bounces("file"))
			EXPECT_BLOCKED(call);
		fd = early ? fd : MUST(memsc_fd());
		ASSERT_EQ(0, memsc_reap(&done, 1, 0));
		raise(SIGUSR1);
		ASSERT_TRUE(is_readable(fd, 5000));
		ASSERT_EQ(1, memsc_reap(&done, 1, 0));
		EXPECT_EQ((long)sizeof(info), done.result);

		/* With no call to take it, a signal must not keep the descriptor readable. */
		raise(SIGUSR1);
		EXPECT_EQ(0, memsc_reap(&done, 1, 0));
		EXPECT_FALSE(is_readable(fd, 0));
		MUST(read(file, &info, sizeof(info)));
		memsc_unregister();
	}
}

TEST(a_bounced_read_of_a_terminal_blocks_neither_its_owner_nor_forwarded_calls)
{
	struct channel terminal = make_terminal(), pipe = make_pipe();
	char line[8], byte;
	memsc_idx typed = memsc_add_async(SYS_read, terminal.in, line, 8L);
	memsc_idx piped = memsc_add_async(SYS_read, pipe.in, &byte, 1L);

	while (!bounces("file"))
		EXPECT_BLOCKED(typed);
	memsc_add(SYS_nanosleep, milliseconds(20), NULL);
	memsc_add(SYS_write, pipe.out, "x", 1L);
	EXPECT_EQ(1, memsc_retval(piped));
	put(terminal.out, "hi\n");
	EXPECT_EQ(3, memsc_retval(typed));
	EXPECT_EQ(1UL, counters().trapped);
}

TEST(a_bounced_write_that_fills_a_terminal_does_not_block_its_owner)
{
	static char text[1 << 20];
	struct channel terminal = make_terminal();
	memsc_idx call = memsc_add_async(SYS_write, terminal.in, text, sizeof(text));

	while (!is_readable(terminal.out, 0))
		EXPECT_BLOCKED(call);
	EXPECT_EQ(0, memsc_cancel(call));
	EXPECT_GT(memsc_retval(call), 0);
}

TEST(a_chain_goes_on_from_the_step_that_bounced)
{
	struct channel terminal = make_terminal(), pipe = make_pipe();
	char line[8];
	const struct memsc_step steps[] = {
		{ SYS_write, 0, { pipe.out, (long)"1", 1 }, NULL },
		{ SYS_dup, 0, { pipe.out }, NULL },
		{ SYS_read, 0, { terminal.in, (long)line, 8 }, NULL },
		{ SYS_write, MEMSC_STEP_REF(0) | MEMSC_STEP_REF(2), { 1, (long)line, 2 }, NULL },
		{ SYS_close, MEMSC_STEP_REF(0) | MEMSC_STEP_CLEANUP, { 1 }, NULL },
	};
	memsc_idx chain = memsc_add_chain(steps, 5, HOUR);
	struct stat status;

	EXPECT_BLOCKED(chain);
	put(terminal.out, "hi\n");
	EXPECT_EQ(3, memsc_retval(chain));
	EXPECT_EQ(4, bytes_in(pipe.in));
	EXPECT_EQ(2UL, counters().served);
	EXPECT_EQ(3UL, counters().trapped);

	/* Cancelled after the bounce, but before the library has seen it. */
	chain = memsc_add_chain(steps, 5, HOUR);
	AWAIT(counters().served == 4);
	EXPECT_EQ(0, memsc_cancel(chain));
	EXPECT_EQ(-ECANCELED, memsc_retval(chain));
	MUST(fstat(pipe.in, &status));
	EXPECT_EQ(2, count_copies(&status));
}

TEST(calls_have_the_owners_new_credentials_and_are_soon_forwarded_again)
{
	uint64_t served;

	close(make_file("/tmp/private", ""));
	EXPECT_GE(CALL(openat, AT_FDCWD, "/tmp/private", O_RDONLY), 0);
	setfsuid(65534);
	served = counters().served;
	for (int i = 0; i < 10; i++)
		EXPECT_EQ(-EACCES, ASYNC(openat, AT_FDCWD, "/tmp/private", O_RDONLY));
	EXPECT_GE(counters().served - served, 8UL);
}

/* Reads three bytes into @line, with a call that bounces for @reason and has to wait for them. */
static long read_through_helper(struct __test_metadata *_metadata, char *line, const char *reason)
{
	struct channel terminal = make_terminal();
	memsc_idx typed = memsc_add_async(SYS_read, terminal.in, line, 8L);

	while (!bounces(reason))
		EXPECT_BLOCKED(typed);
	put(terminal.out, "hi\n");
	return memsc_retval(typed);
}

TEST(a_helper_started_before_a_filter_does_not_get_around_it)
{
	char line[8];

	EXPECT_EQ(3, read_through_helper(_metadata, line, "file"));
	filter_call(SYS_fsync, SECCOMP_RET_ERRNO | EDOM, SECCOMP_RET_ALLOW);
	EXPECT_EQ(-EDOM, ASYNC(fsync, make_file("/tmp/file", "")));
}

/* An address in @page that this thread may use, and its older threads may not. */
static char *guard(char *page)
{
#ifdef __aarch64__
	MUST(prctl(PR_SET_TAGGED_ADDR_CTRL, PR_TAGGED_ADDR_ENABLE | PR_MTE_TCF_SYNC, 0, 0, 0));
	return page + (0x2aUL << 56);
#else
	MUST(pkey_mprotect(page, 4096, PROT_READ | PROT_WRITE, MUST(pkey_alloc(0, 0))));
	return page;
#endif
}

TEST(a_helper_has_the_key_that_its_owner_has_allocated)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	EXPECT_EQ(3, read_through_helper(_metadata, page, "file"));
	EXPECT_EQ(3, read_through_helper(_metadata, guard(page), "pkeys"));
}

static void let_the_module_fall_asleep(void)
{
	uint64_t doorbells = counters().doorbells;

	while (counters().doorbells == doorbells && memsc_get_backend() == MEMSC_BACKEND_KMOD) {
		usleep(50000);
		CALL(getppid);
	}
}

TEST(an_idle_ring_that_loses_its_doorbell_moves_to_traps)
{
	struct channel pipe = make_pipe();
	struct memsc_completion done;
	int fd = memsc_fd();
	char byte;

	EXPECT_EQ(getppid(), CALL(getppid));
	filter_call(SYS_ioctl, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
	while (memsc_get_backend() == MEMSC_BACKEND_KMOD) {
		usleep(50000);
		ASSERT_EQ(getppid(), CALL(getppid));
	}
	EXPECT_EQ(MEMSC_BACKEND_TRAP, memsc_get_backend());
	EXPECT_GE(counters().served, 1UL);

	memsc_add_async(SYS_read, pipe.in, &byte, 1L);
	EXPECT_EQ(0, memsc_reap(&done, 1, 0));
	put(pipe.out, "x");
	do {
		ASSERT_TRUE(is_readable(fd, -1));
	} while (!memsc_reap(&done, 1, 0));
	EXPECT_EQ(1, done.result);
}

TEST(a_ring_that_has_moved_to_traps_still_closes_uncollected_descriptors)
{
	int file = make_file("/tmp/file", "");
	struct stat status;

	MUST(fstat(file, &status));
	MUST(memsc_add(SYS_dup, file));
	memsc_wait_all();
	filter_call(SYS_ioctl, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
	while (memsc_get_backend() == MEMSC_BACKEND_KMOD)
		let_the_module_fall_asleep();
	EXPECT_EQ(2, count_copies(&status));
	memsc_unregister();
	EXPECT_EQ(1, count_copies(&status));
}

TEST(a_prepared_batch_moves_to_traps_as_a_whole)
{
	struct channel pipe = make_pipe();
	const struct memsc_step steps[] = {
		{ SYS_write, 0, { pipe.out, (long)"c", 1 }, NULL },
		{ SYS_write, 0, { pipe.out, (long)"d", 1 }, NULL },
	};
	char byte;
	memsc_idx calls[] = { memsc_prepare(SYS_write, pipe.out, "a", 1L),
			      memsc_prepare_async(SYS_write, pipe.out, "b", 1L),
			      memsc_prepare_chain(steps, 2, MEMSC_FOREVER),
			      memsc_prepare(SYS_write, pipe.out, "e", 1L) };
	memsc_idx timed = memsc_prepare_chain(
		&(struct memsc_step){ SYS_read, 0, { make_pipe().in, (long)&byte, 1 }, NULL }, 1,
		MS);

	EXPECT_EQ(MEMSC_BACKEND_KMOD, memsc_get_backend());
	filter_call(SYS_msync, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
	memsc_submit();
	EXPECT_EQ(MEMSC_BACKEND_TRAP, memsc_get_backend());
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
		EXPECT_EQ(1, memsc_retval(calls[i]));
	EXPECT_EQ(-ETIME, memsc_retval(timed));
	EXPECT_EQ(5, bytes_in(pipe.in));
}

TEST(a_busy_ring_that_loses_its_doorbell_fails_new_calls_and_ends_the_old)
{
	struct channel pipe = make_pipe();
	char byte;
	memsc_idx old = memsc_add_async(SYS_read, pipe.in, &byte, 1L), batch[2];
	long result;

	EXPECT_EQ(getppid(), ASYNC(getppid));
	filter_call(SYS_msync, SECCOMP_RET_ERRNO | EDOM, SECCOMP_RET_ALLOW);
	do {
		usleep(50000);
		result = CALL(getppid);
	} while (result == getppid());
	EXPECT_EQ(-EDOM, result);
	batch[0] = memsc_prepare_async(SYS_getppid);
	batch[1] = memsc_prepare_async(SYS_getppid);
	EXPECT_EQ(-EDOM, memsc_retval(batch[0]));
	EXPECT_EQ(-EDOM, memsc_retval(batch[1]));
	put(pipe.out, "x");
	EXPECT_EQ(1, memsc_retval(old));
}

TEST(the_library_holds_no_descriptor_of_the_device)
{
	struct stat device;

	MUST(stat("/dev/memsc", &device));
	EXPECT_EQ(MEMSC_BACKEND_KMOD, memsc_get_backend());
	EXPECT_EQ(0, count_copies(&device));
}

TEST(under_a_filter_that_kills_for_msync_the_module_is_not_used)
{
	filter_call(SYS_msync, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
	EXPECT_EQ(getppid(), CALL(getppid));
	EXPECT_NE(MEMSC_BACKEND_KMOD, memsc_get_backend());
}

TEST(a_program_may_close_every_descriptor)
{
	EXPECT_EQ(getppid(), CALL(getppid));
	MUST(close_range(3, ~0U, 0));
	let_the_module_fall_asleep();
	EXPECT_EQ(MEMSC_BACKEND_KMOD, memsc_get_backend());
	EXPECT_EQ(0UL, counters().trapped);
}

TEST_HARNESS_MAIN
