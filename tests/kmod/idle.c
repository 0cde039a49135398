// SPDX-License-Identifier: MIT
/* The three idle tiers, and sharing the dedicated core. */
#include "cores.h"
#include "raw.h"

RING_FIXTURE(idle)

/* Anything else that runs on the core, such as a kworker, may end a tier early. So these repeat. */
TEST_F(idle, a_polled_ring_needs_no_announcement)
{
	unsigned long doorbells;

	pin_to(0);
	set_parameter(poll_us, 1000000);
	do {
		ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
		doorbells = RING->doorbells;
		for (int i = 0; i < 1000; i++)
			ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	} while (RING->doorbells != doorbells || LOAD(RING->control->needs));
}

TEST_F(idle, the_scanner_wakes_a_sleeping_worker_without_a_trap)
{
	unsigned long doorbells;
	pid_t workers[2];

	pin_to(0);
	set_parameter(poll_us, 0);
	set_parameter(scan_us, 1000000);
	ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	ASSERT_EQ(2, list_workers(workers, 2));
	do {
		AWAIT(task_state(workers[0]) == 'S' && task_state(workers[1]) == 'S');
		doorbells = RING->doorbells;
		ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	} while (RING->doorbells != doorbells);
}

TEST_F(idle, with_no_traffic_nothing_runs_and_the_next_call_rings)
{
	unsigned long long used[3];
	pid_t threads[3] = { scanner() };

	ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	ASSERT_EQ(2, list_workers(threads + 1, 2));
	AWAIT(LOAD(raw_board(RING)->doorbell));
	for (int i = 0; i < 3; i++) {
		/* A wait channel shows only once the thread is off its CPU. */
		AWAIT(strcmp(first_line("/proc/%d/wchan", threads[i]), "0"));
		used[i] = ns_on_cpu(threads[i]);
	}
	usleep(300000);
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(used[i], ns_on_cpu(threads[i]));

	RING->doorbells = 0;
	EXPECT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	EXPECT_EQ(1, RING->doorbells);
}

TEST_F(idle, a_ring_unmapped_with_calls_waiting_does_not_keep_its_poller_awake)
{
	struct raw doomed;

	set_parameter(poll_us, 300000);
	ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	raw_open(&doomed, 0, 64);
	raw_post(&doomed, CALL(nanosleep, PTR(&for_ever)));
	raw_post(&doomed, CALL(getpid));
	AWAIT(count_blocked_workers("nanosleep"));
	raw_unmap(&doomed);
	AWAIT(!count_blocked_workers("nanosleep"));
	AWAIT(LOAD(raw_board(RING)->doorbell));
	EXPECT_EQ(MEMSC_NEED_ANNOUNCE, RING->control->needs);
}

TEST_F(idle, a_poller_that_is_preempted_all_the_time_still_goes_to_sleep)
{
	/* With another dedicated core, the ring would move there. */
	dedicate_cores("1");
	set_parameter(poll_us, 100000);
	ASSERT_EQ(getpid(), raw_call(RING, CALL(getpid)));
	pin_to(1);
	ASSERT_EQ(0, sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	/* Each look takes the core. They are at least 1 ms apart, so a slow machine needs fewer. */
	for (int looks = 0; !LOAD(raw_board(RING)->doorbell); looks++) {
		ASSERT_LT(looks, 500);
		usleep(1000);
	}
	EXPECT_EQ(MEMSC_NEED_ANNOUNCE, RING->control->needs);
	dedicate_usual_cores();
}

TEST_F(idle, a_cold_ring_shows_that_a_worker_still_holds_it)
{
	char byte;
	unsigned int slot = raw_post(RING, CALL(read, self->pipe[0], PTR(&byte), 1));

	AWAIT(count_blocked_workers("pipe_read") && LOAD(raw_board(RING)->doorbell));
	EXPECT_EQ(MEMSC_NEED_ANNOUNCE | MEMSC_NEED_HELD, RING->control->needs);
	raw_request(RING, MEMSC_IOC_CANCEL, slot);
	AWAIT(LOAD(RING->control->needs) == MEMSC_NEED_ANNOUNCE);
}

TEST_F_TIMEOUT(idle, a_worker_that_is_made_the_poller_while_it_starts_does_not_sleep, 100)
{
	struct raw ring;

	/* The scanner keeps the core awake, so a new worker starts while its owner still attaches. */
	raw_open(&ring, MEMSC_RING_WATCHED, 64);
	ASSERT_EQ(getpid(), raw_call(&ring, CALL(getpid)));
	for (int i = 0; i < 600; i++) {
		pid_t child = fork();

		if (!child) {
			raw_open(&ring, 0, 64);
			_exit(raw_call(&ring, CALL(getpid)) != getpid());
		}
		ASSERT_EQ(0, wait_status(child));
	}
}

TEST_F(idle, a_watched_ring_never_rings)
{
	struct raw ring;

	set_parameter(poll_us, 0);
	set_parameter(scan_us, 0);
	raw_open(&ring, MEMSC_RING_WATCHED, 64);
	for (int i = 0; i < 20; i++) {
		ASSERT_EQ(getpid(), raw_call(&ring, CALL(getpid)));
		usleep(5000);
	}
	EXPECT_EQ(1, ring.doorbells);
}

TEST_F(idle, the_operator_can_stop_the_scanner_from_watching_for_good)
{
	struct raw ring;

	raw_open(&ring, MEMSC_RING_WATCHED, 64);
	ASSERT_EQ(getpid(), raw_call(&ring, CALL(getpid)));
	set_parameter(watch, N);
	AWAIT(LOAD(raw_board(&ring)->doorbell));
	EXPECT_EQ(getpid(), raw_call(&ring, CALL(getpid)));
}

static void dawdle(unsigned int *seed, unsigned int most_ns)
{
	for (__u64 until = now_ns() + rand_r(seed) % most_ns; now_ns() < until;)
		;
}

/* Each post races with some change of tier. A lost wake-up leaves raw_spin() waiting for ever. */
TEST_F(idle, no_wake_up_is_lost_between_tiers)
{
	unsigned int seed = 1;

	pin_to(0);
	set_parameter(poll_us, 5);
	set_parameter(scan_us, 20);
	for (int i = 0; i < 5000; i++) {
		int stream = i % 3 ? MEMSC_ORDERED : MEMSC_UNORDERED;

		ASSERT_EQ(getpid(), raw_result(RING, raw_post_on(RING, stream, CALL(getpid))));
		dawdle(&seed, 200000);
	}
	EXPECT_GT(RING->doorbells, 1);
}

TEST_F(idle, no_wake_up_is_lost_as_the_window_opens_and_shuts)
{
	unsigned int seed = 1;
	struct raw ring;

	pin_to(0);
	set_parameter(poll_us, 20);
	raw_open(&ring, MEMSC_RING_UNORDERED | MEMSC_RING_ADAPTIVE, 128);
	for (int i = 0; i < 5000; i++) {
		int stream = i % 3 ? MEMSC_ORDERED : MEMSC_UNORDERED;

		ASSERT_EQ(getpid(), raw_result(&ring, raw_post_on(&ring, stream, CALL(getpid))));
		dawdle(&seed, 200000);
	}
	EXPECT_GT(ring.doorbells, 1);
}

TEST_F(idle, a_sleeping_owner_is_always_woken)
{
	pin_to(0);
	for (int i = 0; i < 5000; i++) {
		unsigned int slot = raw_post(RING, CALL(getpid));

		ASSERT_EQ(0, raw_enter(RING, MEMSC_ENTER_WAIT_SLOT, slot));
		ASSERT_EQ(MEMSC_DONE, raw_state(RING, slot));
	}
}

TEST_F(idle, more_active_rings_than_are_polled_all_get_their_turn)
{
	static struct raw rings[200];
	unsigned int slots[ARRAY_SIZE(rings)];

	for (size_t i = 0; i < ARRAY_SIZE(rings); i++)
		raw_open_on(&rings[i], RING->fd, 0, 64);
	for (int round = 0; round < 20; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(rings); i++)
			slots[i] = raw_post(&rings[i], CALL(getpid));
		for (size_t i = 0; i < ARRAY_SIZE(rings); i++)
			ASSERT_EQ(getpid(), raw_result(&rings[i], slots[i]));
	}
}

static void *make_calls(void *device)
{
	struct raw ring;
	long wrong = 0;

	raw_open_on(&ring, (long)device, 0, 64);
	for (int i = 0; i < 300; i++) {
		unsigned int slot = raw_post(&ring, CALL(getpid));

		raw_enter(&ring, MEMSC_ENTER_WAIT_SLOT, slot);
		wrong += raw_result(&ring, slot) != getpid();
	}
	return (void *)wrong;
}

TEST_F(idle, several_processes_and_threads_share_the_core)
{
	pid_t children[4];

	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		pthread_t threads[4];
		void *wrong = NULL;

		children[i] = fork();
		if (children[i])
			continue;
		for (size_t t = 0; t < ARRAY_SIZE(threads); t++)
			pthread_create(&threads[t], NULL, make_calls, (void *)(long)RING->fd);
		for (size_t t = 0; t < ARRAY_SIZE(threads) && !wrong; t++)
			pthread_join(threads[t], &wrong);
		_exit(!!wrong);
	}
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		EXPECT_EQ(0, wait_status(children[i]));
}

TEST_F(idle, with_no_core_to_spare_the_call_bounces_and_no_worker_starts)
{
	unsigned int slot = raw_fill(RING, MEMSC_ORDERED, CALL(getpid));

	dedicate_cores("1");
	pin_to(1);
	RING->entries[slot].state = MEMSC_POSTED;
	ASSERT_EQ(0, raw_enter(RING, MEMSC_ENTER_IF_SPARE, 0));
	EXPECT_EQ(BOUNCED(CROWDED), raw_result(RING, slot));
	EXPECT_EQ(0, count_workers());

	raw_submit(RING, slot);
	EXPECT_EQ(getpid(), raw_result(RING, slot));
	EXPECT_EQ(0, RING->control->spins);
	pin_to(0);
	raw_enter(RING, 0, 0);
	EXPECT_LT(0, RING->control->spins);
	dedicate_usual_cores();
}

TEST_HARNESS_MAIN
