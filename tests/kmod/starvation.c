// SPDX-License-Identifier: MIT
/* A real-time task that keeps the dedicated core holds up no call, and no process's end. */
#include <sys/prctl.h>

#include "cores.h"
#include "guest.h"
#include "raw.h"

#define FAIR_SHARE "/sys/kernel/debug/sched/fair_server/cpu1/runtime"

FIXTURE(starvation)
{
	struct raw ring;
	int pipe[2];
	pid_t hog;
	long fair_ns; /* 0 where the kernel keeps no time for ordinary tasks in that way */
};

FIXTURE_SETUP(starvation)
{
	/* The file server's replies may need the core too. */
	ASSERT_EQ(0, mlockall(MCL_CURRENT));
	throttle_real_time(false);
	self->fair_ns = atol(first_line(FAIR_SHARE));
	if (self->fair_ns)
		write_file(FAIR_SHARE, "0");
	dedicate_cores("1");
	pin_to(0);
	raw_open(RING, MEMSC_RING_UNORDERED, 128);
	ASSERT_EQ(0, pipe(self->pipe));
	ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
}

FIXTURE_TEARDOWN_PARENT(starvation)
{
	if (self->hog)
		kill(self->hog, SIGKILL);
	/* Until the share is back, Linux 6.12 has a negative sum of shares, and refuses to throttle. */
	if (self->fair_ns)
		write_text(FAIR_SHARE, "%ld", self->fair_ns);
	throttle_real_time(true);
	reset_parameters();
	dedicate_usual_cores();
}

/* Returns once a process has CPU 1 to itself. It ends with the calling thread. */
static pid_t start_hog(void)
{
	pid_t hog = fork();

	if (!hog) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pin_to(1);
		if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
			abort();
		for (;;)
			;
	}
	AWAIT(sched_getscheduler(hog) == SCHED_FIFO);
	return hog;
}

/* In all of these the owner enters only when the protocol says so, and never sleeps there. */
TEST_F(starvation, a_poller_that_loses_the_core_goes_on_elsewhere)
{
	set_parameter(poll_us, 1000000);
	await_polling(RING);
	self->hog = start_hog();
	EXPECT_EQ(getpid(), raw_call(RING, CALL(getpid)));
}

TEST_F(starvation, a_scanner_that_loses_it_is_not_waited_for)
{
	struct raw watched;

	raw_open(&watched, MEMSC_RING_WATCHED, 64);
	ASSERT_EQ(getpid(), raw_call(&watched, CALL(getpid)));
	AWAIT(LOAD(watched.control->needs));
	self->hog = start_hog();
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(getpid(), raw_call(&watched, CALL(getpid)));
		AWAIT(LOAD(watched.control->needs));
	}
}

TEST_F(starvation, calls_that_were_waiting_end)
{
	char bytes[2];
	unsigned int blocked = raw_post(RING, CALL(read, self->pipe[0], PTR(bytes), 1));
	unsigned int parked = raw_post_async(RING, CALL(read, self->pipe[0], PTR(bytes + 1), 1));

	AWAIT(count_blocked_workers("pipe_read") && LOAD(raw_board(RING)->doorbell));
	self->hog = start_hog();
	ASSERT_EQ(2, write(self->pipe[1], "xy", 2));
	EXPECT_EQ(1, raw_result(RING, blocked));
	EXPECT_EQ(1, raw_result(RING, parked));
}

TEST_F(starvation, rings_leave_the_core_and_return_once_it_is_free)
{
	self->hog = start_hog();
	while (LOAD(RING->control->core) != -1)
		ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	ASSERT_EQ(0, kill(self->hog, SIGKILL));
	while (LOAD(RING->control->core) != 1)
		ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
}

TEST_F(starvation, the_operator_can_dedicate_another_core)
{
	self->hog = start_hog();
	dedicate_cores("0");
	while (LOAD(RING->control->core) != 0)
		ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
}

TEST_F(starvation, workers_can_be_retired)
{
	self->hog = start_hog();
	ASSERT_EQ(0, raw_ioctl(RING, MEMSC_IOC_RETIRE, NULL));
	EXPECT_EQ(0, count_workers());
}

TEST_F(starvation, a_process_can_be_stopped_and_killed)
{
	static const int signals[] = { SIGSTOP, SIGKILL };
	pid_t children[ARRAY_SIZE(signals)];
	char byte;

	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		children[i] = fork();
		if (!children[i]) {
			struct raw ring;

			raw_open(&ring, 0, 64);
			raw_call(&ring, CALL(write, self->pipe[1], PTR("x"), 1));
			raw_call(&ring, CALL(nanosleep, PTR(&for_ever)));
		}
		ASSERT_EQ(1, read(self->pipe[0], &byte, 1));
	}
	self->hog = start_hog();
	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		ASSERT_EQ(0, kill(children[i], signals[i]));
		ASSERT_EQ(children[i], waitpid(children[i], NULL, WUNTRACED));
	}
	ASSERT_EQ(0, kill(children[0], SIGKILL));
	EXPECT_EQ(SIGKILL, wait_status(children[0]));
}

TEST_HARNESS_MAIN
