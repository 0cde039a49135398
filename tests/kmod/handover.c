// SPDX-License-Identifier: MIT
/* MEMSC_IOC_RELEASE and MEMSC_IOC_ACQUIRE. */
#include <sys/prctl.h>

#include "call_filter.h"
#include "raw.h"

#define THREAD_RINGS 256

RING_FIXTURE(handover)

static void *release(void *ring)
{
	return (void *)raw_request(ring, MEMSC_IOC_RELEASE, 0);
}

static void *acquire(void *ring)
{
	return (void *)raw_request(ring, MEMSC_IOC_ACQUIRE, 0);
}

TEST_F(handover, a_released_ring_takes_no_other_request)
{
	struct memsc_info info;

	ASSERT_EQ(0, raw_ioctl(RING, MEMSC_IOC_INFO, &info));
	EXPECT_TRUE(info.features & MEMSC_FEATURE_HANDOVER);
	EXPECT_EQ(-EINVAL, raw_request(RING, MEMSC_IOC_RELEASE, 1));
	ASSERT_EQ(0, (long)release(RING));
	EXPECT_EQ(-ENOENT, raw_enter(RING, 0, 0));
	EXPECT_EQ(-ENOENT, raw_request(RING, MEMSC_IOC_CANCEL, 0));
	EXPECT_EQ(-EINVAL, raw_request(RING, MEMSC_IOC_ACQUIRE, 1));
	ASSERT_EQ(0, (long)acquire(RING));
	EXPECT_EQ(getpid(), raw_call(RING, CALL(getpid)));
}

TEST_F(handover, no_thread_can_take_a_ring_from_its_owner)
{
	EXPECT_EQ(-EBUSY, (long)acquire(RING));
	EXPECT_EQ(-EBUSY, (long)run_thread(acquire, RING));
	EXPECT_EQ(-EBUSY, (long)run_thread(release, RING));
	EXPECT_EQ(getpid(), raw_call(RING, CALL(getpid)));
}

TEST_F(handover, other_kinds_of_ring_stay_with_their_owners)
{
	struct raw ordered, shared;

	raw_open(&ordered, 0, 64);
	raw_open(&shared, MEMSC_RING_UNORDERED | MEMSC_RING_SHARED, 64);
	EXPECT_EQ(-EINVAL, (long)release(&ordered));
	EXPECT_EQ(-EINVAL, (long)release(&shared));
}

static int acquire_in_child(void *ring)
{
	return (long)acquire(ring) != -ENOENT;
}

TEST_F(handover, another_process_cannot_acquire_even_if_it_shares_the_memory)
{
	static char stack[65536] __attribute__((aligned(16)));

	ASSERT_EQ(0, (long)release(RING));
	EXPECT_EQ(0, wait_status(clone(acquire_in_child, stack + sizeof(stack), SIGCHLD, RING)));
	EXPECT_EQ(0, wait_status(clone(acquire_in_child, stack + sizeof(stack), CLONE_VM | SIGCHLD,
				       RING)));
}

TEST_F(handover, the_acquirers_exit_kills_the_ring_and_so_does_unmapping_it)
{
	struct raw other;

	raw_open(&other, MEMSC_RING_UNORDERED, 64);
	ASSERT_EQ(0, (long)release(&other));
	raw_unmap(&other);
	EXPECT_EQ(-ENOENT, (long)acquire(&other));

	ASSERT_EQ(0, (long)release(RING));
	ASSERT_EQ(0, (long)run_thread(acquire, RING));
	AWAIT((long)acquire(RING) == -ENOENT);
}

TEST_F(handover, a_threads_limit_counts_what_it_owns_now)
{
	struct raw other;

	ASSERT_EQ(0, (long)release(RING));
	for (int i = 0; i < THREAD_RINGS; i++)
		raw_open_on(&other, RING->fd, MEMSC_RING_UNORDERED, 1);
	EXPECT_EQ(-ENOSPC, (long)acquire(RING));
	ASSERT_EQ(0, (long)release(&other));
	EXPECT_EQ(0, (long)acquire(RING));
}

static char byte;
static int gate[2];
static unsigned int slots[2];

/* Posts a chain that makes @call once @gate has a byte. */
static void post_behind_gate(struct raw *ring, struct memsc_entry call)
{
	if (pipe(gate))
		err(1, "cannot make a pipe");
	raw_post_chain(ring, (struct memsc_entry[]){ CALL(read, gate[0], PTR(&byte), 1), call }, 2,
		       slots);
	/* This comes after the chain's first attempt. */
	raw_spin(ring, raw_post_async(ring, CALL(getpid)));
}

static long open_gate(struct raw *ring)
{
	if (write(gate[1], "x", 1) != 1)
		err(1, "cannot write to a pipe");
	raw_spin(ring, slots[0]);
	return raw_result(ring, slots[1]);
}

TEST_F(handover, released_calls_have_the_rights_that_the_releaser_has_by_then)
{
	post_behind_gate(RING, CALL(getpid));
	ASSERT_EQ(0, (long)release(RING));
	EXPECT_EQ(getpid(), open_gate(RING));

	ASSERT_EQ(0, (long)acquire(RING));
	post_behind_gate(RING, CALL(geteuid));
	ASSERT_EQ(0, (long)release(RING));
	ASSERT_EQ(0, syscall(SYS_setresuid, -1, NOBODY, -1));
	EXPECT_EQ(NOBODY, open_gate(RING));
	ASSERT_EQ(0, syscall(SYS_setresuid, -1, 0, -1));
}

static void *release_and_name_thread(void *ring)
{
	return release(ring) ? NULL : (void *)(long)gettid();
}

TEST_F(handover, no_call_starts_once_the_releaser_has_exited)
{
	pid_t tid;

	post_behind_gate(RING, CALL(getpid));
	ASSERT_EQ(0, (long)release(RING));
	tid = (long)run_thread(release_and_name_thread, RING);
	ASSERT_NE(0, tid);
	AWAIT(!task_state(tid));
	EXPECT_EQ(BOUNCED(CONTEXT), open_gate(RING));
	ASSERT_EQ(0, (long)acquire(RING));
	EXPECT_EQ(getpid(), raw_call(RING, CALL(getpid)));
}

static void *acquire_as_nobody(void *ring)
{
	if (syscall(SYS_setresuid, -1, NOBODY, -1) || acquire(ring))
		return NULL;
	return (void *)open_gate(ring);
}

TEST_F(handover, an_older_call_starts_with_the_acquirers_credentials)
{
	post_behind_gate(RING, CALL(geteuid));
	ASSERT_EQ(0, (long)release(RING));
	EXPECT_EQ(NOBODY, (long)run_thread(acquire_as_nobody, RING));
}

static void *acquire_under_filter(void *ring)
{
	struct sock_filter code[] =
		CALL_FILTER_CODE(SYS_getppid, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
	long result;

	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }) ||
	    acquire(ring))
		return NULL;
	/* The old worker still polls, and may see a call before the doorbell has moved the ring. */
	do
		result = raw_call(ring, CALL(getppid));
	while (result == BOUNCED(CONTEXT));
	return (void *)(long)(result == BOUNCED(SECCOMP) &&
			      raw_call(ring, CALL(getpid)) == getpid());
}

TEST_F(handover, the_releasers_workers_do_not_serve_an_acquirer_that_has_a_filter)
{
	set_parameter(poll_us, 1000000);
	await_polling(RING);
	ASSERT_EQ(0, (long)release(RING));
	EXPECT_TRUE(run_thread(acquire_under_filter, RING) != NULL);
	reset_parameters();
}

static bool sigpipe_is_pending(void)
{
	sigset_t pending;

	return !sigpending(&pending) && sigismember(&pending, SIGPIPE);
}

static void *acquire_signal(void *ring)
{
	return (void *)(long)(!acquire(ring) && sigpipe_is_pending());
}

TEST_F(handover, a_signal_waits_for_the_acquirer)
{
	sigset_t blocked;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	close(self->pipe[0]);
	post_behind_gate(RING, CALL(write, self->pipe[1], PTR("x"), 1));
	ASSERT_EQ(0, (long)release(RING));
	EXPECT_EQ(SIGNALLED(-EPIPE), open_gate(RING));
	EXPECT_TRUE(run_thread(acquire_signal, RING) != NULL);
	EXPECT_FALSE(sigpipe_is_pending());
}

TEST(a_released_ring_with_calls_does_not_keep_its_process_alive)
{
	pid_t child = fork();
	struct raw ring;

	if (!child) {
		raw_open(&ring, MEMSC_RING_UNORDERED, 64);
		raw_post(&ring, CALL(nanosleep, PTR(&for_ever)));
		post_behind_gate(&ring, CALL(getpid));
		syscall(SYS_exit, release(&ring) ? 1 : 7);
	}
	EXPECT_EQ(7 << 8, wait_status(child));
}

TEST_HARNESS_MAIN
