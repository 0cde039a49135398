// SPDX-License-Identifier: MIT
/* A ring passes from thread to thread, with its calls in flight. */
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "conformance.h"

#define NOBODY 65534
#define LARGE (1 << 20)

static struct memsc_ring *ring;
static struct channel line, news;
static memsc_idx call;
static char byte, large[LARGE];

static void *create(void)
{
	line = make_pipe();
	news = make_pipe();
	MUST(memsc_ring_create(&ring, 0, MEMSC_BACKEND_AUTO));
	return ring;
}

/* The fixture does this for the thread's own ring. */
static void check_and_destroy(struct __test_metadata *_metadata,
			      const FIXTURE_VARIANT(api) * variant)
{
	struct memsc_counters values;

	ASSERT_EQ(0, memsc_ring_get_counters(ring, &values));
	if (variant->bounces || variant->backend == MEMSC_BACKEND_TRAP) {
		EXPECT_EQ(0UL, values.served);
	} else {
		EXPECT_EQ(0UL, values.trapped);
	}
	EXPECT_EQ(0, memsc_ring_destroy(ring));
}

/* Has the library take the call on if it bounces, which only an owner can. */
static void release_blocked(memsc_idx idx)
{
	call = MUST(idx);
	if (memsc_ring_wait_for(ring, call, 20 * MS) != -ETIMEDOUT)
		errx(1, "a call has not waited");
	MUST(memsc_ring_release(ring));
}

static void *acquire(void *)
{
	return (void *)(long)memsc_ring_acquire(ring);
}

static void *destroy(void *)
{
	return (void *)(long)memsc_ring_destroy(ring);
}

static void *leave_read(void *)
{
	create();
	release_blocked(memsc_ring_add_async(ring, SYS_read, line.in, &byte, 1L));
	return NULL;
}

static long end_released_chain(void)
{
	put(line.out, "x");
	MUST(read(news.in, &byte, 1));
	MUST(memsc_ring_acquire(ring));
	return memsc_ring_retval(ring, call);
}

static bool has_keeper(void)
{
	DIR *tasks = opendir("/proc/self/task");
	bool found = false;

	for (struct dirent *task; !found && (task = readdir(tasks));) {
		char path[300], name[16] = "";
		int fd;

		snprintf(path, sizeof(path), "%s/comm", task->d_name);
		fd = openat(dirfd(tasks), path, O_RDONLY);
		found = read(fd, name, 12) == 12 && !strcmp(name, "memsc-keeper");
		close(fd);
	}
	closedir(tasks);
	return found;
}

TEST_F(api, only_a_released_ring_can_be_acquired)
{
	EXPECT_EQ(-EINVAL, memsc_ring_release(NULL));
	EXPECT_EQ(-EINVAL, memsc_ring_acquire(NULL));
	EXPECT_EQ(-EBUSY, memsc_ring_acquire(create()));
	EXPECT_EQ(-EBUSY, (long)in_thread(acquire, NULL));
	EXPECT_EQ(-EPERM, (long)in_thread(destroy, NULL));

	ASSERT_EQ(0, memsc_ring_release(ring));
	EXPECT_EQ(-EPERM, memsc_ring_release(ring));
	EXPECT_EQ(-EPERM, memsc_ring_add(ring, SYS_getpid));
	pid_t child = MUST(fork());

	if (!child)
		_exit(memsc_ring_acquire(ring) != -EPERM || memsc_ring_destroy(ring));
	EXPECT_EQ(0, status_of(child));
	EXPECT_EQ(0, memsc_ring_acquire(ring));
	EXPECT_EQ(getpid(), memsc_ring_retval(ring, memsc_ring_add(ring, SYS_getpid)));
	check_and_destroy(_metadata, variant);
}

TEST_F(api, the_threads_own_ring_cannot_be_released)
{
	EXPECT_EQ(-EINVAL, memsc_ring_release(memsc_thread_ring()));
}

TEST_F(api, the_acquirers_exit_ends_the_ring)
{
	leave_read(NULL);
	EXPECT_EQ(0, (long)in_thread(acquire, NULL));
	EXPECT_EQ(-EPIPE, memsc_ring_acquire(ring));
	put(line.out, "x");
	EXPECT_EQ(0, memsc_ring_destroy(ring));
	EXPECT_EQ(1, bytes_in(line.in));
}

static void *leave_ready_call(void *)
{
	call = memsc_ring_add(create(), SYS_getpid);
	MUST(memsc_ring_wait_for(ring, call, MEMSC_FOREVER));
	MUST(memsc_ring_release(ring));
	return NULL;
}

TEST_F(api, a_ring_without_pending_calls_outlives_its_releaser_with_no_thread)
{
	in_thread(leave_ready_call, NULL);
	EXPECT_FALSE(has_keeper());
	ASSERT_EQ(0, memsc_ring_acquire(ring));
	EXPECT_EQ(getpid(), memsc_ring_retval(ring, call));
	EXPECT_EQ(getpid(), memsc_ring_retval(ring, memsc_ring_add(ring, SYS_getpid)));
	check_and_destroy(_metadata, variant);
}

TEST_F(api, a_release_submits_and_the_descriptor_tells_when_to_acquire)
{
	int fd = MUST(memsc_ring_fd(create()));
	struct memsc_completion done;

	call = memsc_ring_prepare_async(ring, SYS_read, line.in, &byte, 1L);
	ASSERT_EQ(0, memsc_ring_release(ring));
	put(line.out, "x");
	for (int count = 0; !count; MUST(memsc_ring_release(ring))) {
		ASSERT_TRUE(is_readable(fd, -1));
		ASSERT_EQ(0, memsc_ring_acquire(ring));
		count = memsc_ring_reap(ring, &done, 1, 0);
	}
	EXPECT_EQ(call, done.idx);
	EXPECT_EQ(1, done.result);
	ASSERT_EQ(0, memsc_ring_acquire(ring));
	check_and_destroy(_metadata, variant);
}

static void *leave_large_write(void *ordered)
{
	create();
	release_blocked((ordered ? memsc_ring_add : memsc_ring_add_async)(ring, SYS_write, line.out,
									  large, (long)LARGE));
	return NULL;
}

TEST_F(api, a_transfer_goes_on_after_the_releaser_has_exited)
{
	static char piece[65536];

	for (long ordered = 0; ordered < 2; ordered++) {
		in_thread(leave_large_write, (void *)ordered);
		EXPECT_TRUE(has_keeper());
		for (long left = LARGE; left;)
			left -= MUST(read(line.in, piece, sizeof(piece)));
		ASSERT_EQ(0, memsc_ring_acquire(ring));
		EXPECT_EQ(LARGE, memsc_ring_retval(ring, call));
		AWAIT(!has_keeper());
		check_and_destroy(_metadata, variant);
	}
}

static void *leave_read_and_linger(void *barrier)
{
	leave_read(NULL);
	pthread_barrier_wait(barrier);
	pthread_barrier_wait(barrier);
	return NULL;
}

TEST_F(api, the_former_owners_exit_leaves_an_acquired_ring_alone)
{
	pthread_barrier_t barrier;
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	ASSERT_EQ(0, pthread_create(&thread, NULL, leave_read_and_linger, &barrier));
	pthread_barrier_wait(&barrier);
	ASSERT_EQ(0, memsc_ring_acquire(ring));
	pthread_barrier_wait(&barrier);
	pthread_join(thread, NULL);
	EXPECT_FALSE(has_keeper());
	EXPECT_EQ(-ETIMEDOUT, memsc_ring_wait_for(ring, call, 10 * MS));
	put(line.out, "x");
	EXPECT_EQ(1, memsc_ring_retval(ring, call));
	check_and_destroy(_metadata, variant);
}

static void *leave_receive_and_wake(void *socket)
{
	MUST(memsc_ring_set_buffers(create(), large, 16, 4));
	MUST(memsc_ring_expect_wake(ring));
	release_blocked(memsc_recv_multishot(ring, (long)socket));
	return NULL;
}

TEST_F(api, a_multishot_call_and_a_wake_up_reach_the_acquirer)
{
	struct channel sockets = make_sockets();
	struct memsc_completion done;

	in_thread(leave_receive_and_wake, (void *)(long)sockets.in);
	EXPECT_EQ(0, memsc_ring_wake(ring));
	put(sockets.out, "ab");
	ASSERT_EQ(0, memsc_ring_acquire(ring));
	EXPECT_EQ(2, memsc_ring_retval(ring, call));
	ASSERT_EQ(1, memsc_ring_reap(ring, &done, 1, MEMSC_FOREVER));
	EXPECT_EQ(1, done.result);
	put(sockets.out, "cde");
	EXPECT_EQ(3, memsc_ring_retval(ring, call));
	check_and_destroy(_metadata, variant);
}

TEST_F(api, the_acquirer_can_cancel)
{
	in_thread(leave_read, NULL);
	ASSERT_EQ(0, memsc_ring_acquire(ring));
	EXPECT_EQ(0, memsc_ring_cancel(ring, call));
	EXPECT_EQ(-ECANCELED, memsc_ring_retval(ring, call));
	check_and_destroy(_metadata, variant);
}

TEST_F(api, any_thread_may_destroy_a_released_ring)
{
	in_thread(leave_read, NULL);
	EXPECT_EQ(0, (long)in_thread(destroy, NULL));
	put(line.out, "x");
	AWAIT(!has_keeper());
	EXPECT_EQ(1, bytes_in(line.in));
}

static __thread volatile sig_atomic_t signals;

static void count_signal(int)
{
	signals++;
}

static void *leave_write_to_closed_pipe(void *)
{
	struct channel closed = make_pipe();

	close(closed.in);
	create();
	const struct memsc_step steps[] = {
		{ SYS_read, 0, { line.in, (long)&byte, 1 }, NULL },
		{ SYS_write, 0, { closed.out, (long)"x", 1 }, NULL },
		{ SYS_write, MEMSC_STEP_CLEANUP, { news.out, (long)"x", 1 }, NULL },
	};

	release_blocked(memsc_ring_add_chain(ring, steps, 3, MEMSC_FOREVER));
	return NULL;
}

TEST_F(api, a_signal_that_a_released_call_raises_goes_to_the_acquirer)
{
	sigaction(SIGPIPE, &(struct sigaction){ .sa_handler = count_signal }, NULL);
	in_thread(leave_write_to_closed_pipe, NULL);
	EXPECT_EQ(-EPIPE, end_released_chain());
	EXPECT_EQ(1, signals);
	check_and_destroy(_metadata, variant);
}

#define TURNS 200

static void *take_turns(void *)
{
	for (int turn = 0; turn < TURNS; turn++) {
		while (memsc_ring_acquire(ring) == -EBUSY)
			sched_yield();
		put(line.out, "x");
		if (memsc_ring_retval(ring, call) != 1)
			errx(1, "a read has failed");
		call = MUST(memsc_ring_add_async(ring, SYS_read, line.in, &byte, 1L));
		MUST(memsc_ring_release(ring));
	}
	return NULL;
}

TEST_F(api, threads_that_come_and_go_compete_for_a_ring)
{
	pthread_t threads[4];

	leave_read(NULL);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, take_turns, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	ASSERT_EQ(0, memsc_ring_acquire(ring));
	EXPECT_EQ(0, bytes_in(line.in));
	check_and_destroy(_metadata, variant);
}

/* These need root, or the sanitizers would keep the process alive with threads of their own. */
#ifndef WITHOUT_MODULE
static const struct timespec for_ever = { .tv_sec = 1000 };

/* The chain opens "secret" when @line has a byte, and then writes to @news. */
static void *leave_chain(void *fsuid)
{
	create();
	const struct memsc_step steps[] = {
		{ SYS_read, 0, { line.in, (long)&byte, 1 }, NULL },
		{ SYS_openat, 0, { AT_FDCWD, (long)"secret", O_RDONLY }, NULL },
		{ SYS_write, MEMSC_STEP_CLEANUP, { news.out, (long)"x", 1 }, NULL },
	};

	setfsuid((long)fsuid);
	release_blocked(memsc_ring_add_chain(ring, steps, 3, MEMSC_FOREVER));
	return NULL;
}

TEST_F(api, a_released_call_has_its_releasers_rights)
{
	close(make_file("secret", ""));
	in_thread(leave_chain, (void *)0);
	EXPECT_GE(end_released_chain(), 0);
	check_and_destroy(_metadata, variant);
	in_thread(leave_chain, (void *)NOBODY);
	EXPECT_EQ(-EACCES, end_released_chain());
	check_and_destroy(_metadata, variant);
}

TEST_F(api, a_released_call_loses_the_rights_that_the_process_gives_up)
{
	close(make_file("secret", ""));
	in_thread(leave_chain, (void *)0);
	ASSERT_EQ(0, seteuid(NOBODY));
	EXPECT_EQ(-EACCES, end_released_chain());
	ASSERT_EQ(0, seteuid(0));
	check_and_destroy(_metadata, variant);
}

/* The fallback's monitor is the releaser's, and must not make the queued call. */
TEST_F(api, a_new_call_has_the_acquirers_rights)
{
	memsc_idx open;

	close(make_file("secret", ""));
	in_thread(leave_read, NULL);
	setfsuid(NOBODY);
	ASSERT_EQ(0, memsc_ring_acquire(ring));
	memsc_ring_add(ring, SYS_read, news.in, self->buffer, 1L);
	open = memsc_ring_add(ring, SYS_openat, AT_FDCWD, "secret", O_RDONLY);
	memsc_ring_add(ring, SYS_write, self->pipe.out, "x", 1L);
	put(news.out, "x");
	if (!variant->bounces)
		ASSERT_TRUE(is_readable(self->pipe.in, -1));
	EXPECT_EQ(-EACCES, memsc_ring_retval(ring, open));
	setfsuid(0);
	check_and_destroy(_metadata, variant);
}

static void *leave_polling_monitor(void *)
{
	create();
	MUST(memsc_ring_retval(ring, memsc_ring_add(ring, SYS_getpid)));
	MUST(memsc_ring_release(ring));
	return NULL;
}

TEST(an_acquirer_that_can_start_no_thread_does_not_get_the_releasers_rights)
{
	setenv("MEMSC_BACKEND", "thread", 1);
	in_thread(leave_polling_monitor, NULL);
	MUST(setrlimit(RLIMIT_NPROC, &(struct rlimit){ 0, 0 }));
	/* Unlike the C library's function, this changes one thread. */
	MUST(syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY));
	ASSERT_EQ(0, memsc_ring_acquire(ring));
	EXPECT_EQ(NOBODY, memsc_ring_retval(ring, memsc_ring_add(ring, SYS_getuid)));
}

static void *outlive_main_thread(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	/* The keeper looks for threads several times meanwhile. */
	usleep(100000);
	MUST(memsc_ring_acquire(ring));
	put(line.out, "x");
	if (memsc_ring_retval(ring, call) != 1)
		errx(1, "a read has failed");
	release_blocked(memsc_ring_add_async(ring, SYS_nanosleep, &for_ever, NULL));
	return NULL;
}

TEST_F(api, a_released_ring_lasts_as_long_as_the_programs_threads_and_no_longer)
{
	pid_t child = MUST(fork());
	pthread_t thread;

	if (!child) {
		leave_read(NULL);
		MUST(-pthread_create(&thread, NULL, outlive_main_thread, (void *)pthread_self()));
		pthread_exit(NULL);
	}
	EXPECT_EQ(0, status_of(child));
}
#endif

TEST_HARNESS_MAIN
