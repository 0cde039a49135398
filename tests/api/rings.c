// SPDX-License-Identifier: MIT
/* Explicit rings, threads and forks. */
#include "conformance.h"

static const struct timespec hour = { 3600, 0 };

TEST_F(api, rings_share_no_calls_order_or_room)
{
	memsc_idx own = memsc_add(SYS_read, self->pipe.in, self->buffer, 8L), calls[2];
	struct memsc_completion done[4];
	struct memsc_counters values;
	struct memsc_ring *ring;

	ASSERT_EQ(0, memsc_ring_create(&ring, 2, variant->backend));
	EXPECT_EQ((int)variant->backend, memsc_ring_get_backend(ring));
	calls[0] = memsc_ring_set_user(ring, memsc_ring_add(ring, SYS_getppid), 5);
	calls[1] = memsc_ring_add_async(ring, SYS_getpid);
	EXPECT_EQ(-EAGAIN, memsc_ring_add(ring, SYS_getppid));
	EXPECT_EQ(0, memsc_ring_wait_all_for(ring, MEMSC_FOREVER));
	EXPECT_EQ(0, memsc_reap(done, 4, 0));
	EXPECT_EQ(-ESTALE, memsc_retval(calls[0]));
	EXPECT_EQ(-ESTALE, memsc_ring_retval(ring, own));
	EXPECT_EQ(getpid(), memsc_ring_retval(ring, calls[1]));
	EXPECT_TRUE(is_readable(memsc_ring_fd(ring), 0));
	ASSERT_EQ(1, memsc_ring_reap(ring, done, 4, 0));
	EXPECT_EQ(5UL, done[0].user);
	EXPECT_EQ(0, memsc_ring_get_counters(ring, &values));
	EXPECT_EQ(2UL, values.served + values.trapped);
	EXPECT_EQ(0, memsc_ring_destroy(ring));
	EXPECT_FALSE(memsc_ready(own));
}

TEST_F(api, an_explicit_ring_has_deadlines_chains_and_cancellation)
{
	const struct memsc_step step = { SYS_nanosleep, 0, { (long)&hour }, NULL };
	struct memsc_ring *ring;
	memsc_idx timed, chain;

	ASSERT_EQ(0, memsc_ring_create(&ring, 1, MEMSC_BACKEND_AUTO));
	EXPECT_EQ(0, memsc_ring_reserve(ring, 2));
	timed = memsc_ring_add_timed(ring, MS, SYS_nanosleep, &hour, NULL);
	chain = memsc_ring_add_chain(ring, &step, 1, MEMSC_FOREVER);
	EXPECT_EQ(0, memsc_ring_wait_any_for(ring, MEMSC_FOREVER));
	EXPECT_TRUE(memsc_ring_ready(ring, timed));
	EXPECT_EQ(-ETIME, memsc_ring_retval(ring, timed));
	EXPECT_EQ(-ETIMEDOUT, memsc_ring_wait_for(ring, chain, MS));
	EXPECT_EQ(0, memsc_ring_cancel(ring, chain));
	EXPECT_EQ(-ECANCELED, memsc_ring_retval(ring, chain));
	EXPECT_EQ(0, memsc_ring_destroy(ring));
}

TEST_F(api, bad_rings_and_arguments_are_refused)
{
	struct memsc_ring *ring;

	EXPECT_EQ(-EINVAL, memsc_ring_create(&ring, MEMSC_MAX_CALLS + 1, variant->backend));
	EXPECT_EQ(-EINVAL, memsc_ring_create(&ring, 0, 9));
	EXPECT_EQ(-EINVAL, memsc_ring_create(NULL, 0, variant->backend));
	EXPECT_EQ(-EINVAL, memsc_ring_add(ring, SYS_getppid));
	EXPECT_EQ(-EINVAL, memsc_ring_retval(ring, 1));
	EXPECT_EQ(-EINVAL, memsc_get_counters(NULL));
	EXPECT_EQ(0, memsc_ring_destroy(ring));
	ASSERT_EQ(0, memsc_ring_create(&ring, MEMSC_MAX_CALLS, variant->backend));
	EXPECT_EQ(getppid(), memsc_ring_retval(ring, memsc_ring_add_async(ring, SYS_getppid)));
	EXPECT_EQ(0, memsc_ring_destroy(ring));
}

struct intrusion {
	struct memsc_ring *ring;
	memsc_idx call;
};

static void *intrude(void *argument)
{
	struct intrusion *target = argument;
	memsc_idx own = memsc_add(SYS_getppid);

	return (void *)(long)(memsc_ring_add(target->ring, SYS_getppid) == -EPERM &&
			      memsc_ring_retval(target->ring, target->call) == -EPERM &&
			      memsc_ring_destroy(target->ring) == -EPERM &&
			      memsc_ready(target->call) && memsc_retval(target->call) == -ESTALE &&
			      memsc_retval(own) == getppid());
}

TEST_F(api, another_thread_can_use_neither_a_ring_nor_a_handle)
{
	struct intrusion target = { NULL, memsc_add(SYS_getpid) };

	ASSERT_EQ(0, memsc_ring_create(&target.ring, 0, variant->backend));
	EXPECT_TRUE(in_thread(intrude, &target) != NULL);
	EXPECT_EQ(getpid(), memsc_retval(target.call));
	EXPECT_EQ(0, memsc_ring_destroy(target.ring));
}

static void *write_own_file(void *number)
{
	char path[16];
	long wrong = 0;
	int fd;

	snprintf(path, sizeof(path), "%ld", (long)number);
	fd = make_file(path, "");
	for (long i = 0; i < 10; i++) {
		memsc_idx calls[20];

		for (int j = 0; j < 20; j += 2) {
			calls[j] = memsc_add(SYS_write, fd, "12345678", (long)number);
			calls[j + 1] = memsc_add(SYS_lseek, fd, 0L, SEEK_CUR);
		}
		for (int j = 0; j < 20; j++)
			wrong += memsc_retval(calls[j]) !=
				 (long)number * (j % 2 ? i * 10 + j / 2 + 1 : 1);
	}
	return (void *)wrong;
}

TEST_F(api, threads_register_by_themselves_and_get_their_own_results)
{
	pthread_t threads[6];
	void *wrong;

	for (long i = 0; i < 6; i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, write_own_file, (void *)(i + 1)));
	for (int i = 0; i < 6; i++) {
		pthread_join(threads[i], &wrong);
		EXPECT_EQ(0, (long)wrong);
	}
}

static void *exit_with_calls_in_flight(void *argument)
{
	static char bytes[8];
	struct channel *channel = argument;
	const struct memsc_step steps[] = {
		{ SYS_dup, 0, { channel->in }, NULL },
		{ SYS_read, MEMSC_STEP_REF(0), { 0, (long)bytes, 8 }, NULL },
		{ SYS_close, MEMSC_STEP_REF(0) | MEMSC_STEP_CLEANUP, { 0 }, NULL },
	};
	struct memsc_ring *ring;

	MUST(memsc_ring_create(&ring, 0, MEMSC_BACKEND_AUTO));
	MUST(memsc_ring_add_async(ring, SYS_read, channel->in, bytes, 8L));
	MUST(memsc_add(SYS_read, channel->in, bytes, 8L));
	MUST(memsc_add(SYS_write, channel->out, "never", 5L));
	MUST(memsc_add_async(SYS_nanosleep, &hour, NULL));
	MUST(memsc_add_chain(steps, 3, HOUR));
	memsc_wait_any_for(10 * MS);
	return ring;
}

TEST_F(api, a_thread_that_exits_with_calls_in_flight_leaves_nothing_behind)
{
	struct memsc_ring *ring = in_thread(exit_with_calls_in_flight, &self->pipe);
	struct stat status;

	MUST(fstat(self->pipe.in, &status));
	EXPECT_EQ(2, count_copies(&status));
	put(self->pipe.out, "abc");
	AWAIT(!count_servers());
	EXPECT_EQ(3, bytes_in(self->pipe.in));
	EXPECT_EQ(-EPERM, memsc_ring_add(ring, SYS_getppid));
	EXPECT_EQ(0, memsc_ring_destroy(ring));
}

TEST_F(api, unregistering_ends_the_calls_and_a_new_ring_knows_no_old_handle)
{
	memsc_idx old = memsc_add(SYS_read, self->pipe.in, self->buffer, 8L), new;
	int fd = memsc_fd();

	EXPECT_BLOCKED(old);
	memsc_unregister();
	EXPECT_EQ(-1, fcntl(fd, F_GETFD));
	put(self->pipe.out, "abc");
	new = memsc_add(SYS_read, self->pipe.in, self->buffer, 8L);
	EXPECT_EQ(-ESTALE, memsc_retval(old));
	EXPECT_EQ(3, memsc_retval(new));
}

static void *wait_with_cancellation_pending(void *result)
{
	pthread_cancel(pthread_self());
	*(long *)result = ASYNC(nanosleep, milliseconds(5), NULL);
	memsc_unregister();
	++*(long *)result;
	pthread_testcancel();
	return NULL;
}

TEST_F(api, no_function_is_a_cancellation_point)
{
	long result = -9;

	EXPECT_TRUE(in_thread(wait_with_cancellation_pending, &result) == PTHREAD_CANCELED);
	EXPECT_EQ(1, result);
}

#ifndef __SANITIZE_THREAD__
/* ThreadSanitizer does not let the child of a threaded process start threads. */
TEST_F(api, a_forked_child_starts_afresh)
{
	memsc_idx call = memsc_add_async(SYS_read, self->pipe.in, self->buffer, 8L);
	struct memsc_ring *ring;
	pid_t child;

	ASSERT_EQ(0, memsc_ring_create(&ring, 0, variant->backend));
	EXPECT_EQ(0, ASYNC(nanosleep, milliseconds(1), NULL));
	EXPECT_BLOCKED(call);
	child = MUST(fork());
	if (!child) {
		memsc_wait_all();
		_exit(memsc_retval(call) != -ESTALE || memsc_ring_add(ring, SYS_getpid) != -EPERM ||
		      CALL(getpid) != getpid() || memsc_ring_destroy(ring) ||
		      memsc_get_backend() != (int)variant->backend ||
		      ASYNC(write, self->pipe.out, "child", 5L) != 5);
	}
	EXPECT_EQ(0, status_of(child));
	EXPECT_EQ(5, memsc_retval(call));
	EXPECT_EQ(0, memsc_ring_destroy(ring));
}

static void *destroy(void *ring)
{
	return (void *)(long)memsc_ring_destroy(ring);
}

TEST_F(api, any_thread_of_a_forked_child_may_destroy_an_inherited_ring)
{
	struct memsc_ring *ring;
	pid_t child;

	ASSERT_EQ(0, memsc_ring_create(&ring, 0, variant->backend));
	child = MUST(fork());
	if (!child) {
		if (in_thread(destroy, ring) || CALL(getpid) != getpid())
			_exit(1);
		memsc_unregister();
		_exit(0);
	}
	EXPECT_EQ(0, status_of(child));
	EXPECT_EQ(0, memsc_ring_destroy(ring));
}
#endif

TEST_HARNESS_MAIN
