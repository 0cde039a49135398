// SPDX-License-Identifier: MIT
/* Deferred sends under the operator's controls, beside other tasks, and when idle. */
#include "cores.h"
#include "sends.h"

#define SECOND_CPU "/sys/devices/system/cpu/cpu1/online"

FIXTURE(controls){};
FIXTURE_SETUP(controls)
{
	dedicate_cores("1");
	begin_sends();
}

static void allow_all(void)
{
	set_parameter(sends, Y);
	set_parameter(enabled, Y);
	set_module_parameter("deny", "\n");
}

FIXTURE_TEARDOWN_PARENT(controls)
{
	write_file(SECOND_CPU, "1");
	throttle_real_time(true);
	dedicate_usual_cores();
	set_parameter(user_memory_kb, 1000000);
	allow_all();
}

static bool module_offers_sends(void)
{
	struct memsc_info info = { 0 };

	REQUIRE(!ioctl(stream_device, MEMSC_IOC_INFO, &info));
	return info.features & MEMSC_FEATURE_SENDS;
}

static void switch_sends_off(void)
{
	set_parameter(sends, N);
}

static void switch_all_off(void)
{
	set_parameter(enabled, N);
}

static void deny_every_send(void)
{
	set_module_parameter("deny", "write,writev,sendto,sendmsg");
}

TEST_F(controls, the_switch_for_sends_takes_channels_away)
{
	require_channel_lost(switch_sends_off, MEMSC_BOUNCE_DISABLED, allow_all);
	EXPECT_TRUE(module_offers_sends());
	switch_sends_off();
	EXPECT_FALSE(module_offers_sends());
}

TEST_F(controls, the_main_switch_takes_channels_away)
{
	require_channel_lost(switch_all_off, MEMSC_BOUNCE_DISABLED, allow_all);
}

TEST_F(controls, a_channel_stands_in_for_no_denied_call)
{
	require_channel_lost(deny_every_send, MEMSC_BOUNCE_CALL, allow_all);
	set_module_parameter("deny", "writev,sendto");
	begin_trial(IPV4, 0);
	stream_grant(STREAM);
	EXPECT_EQ(MEMSC_SEND_WRITE | MEMSC_SEND_SENDMSG, CHANNEL->calls);
	EXPECT_NE(MEMSC_PUT_DONE, stream_put(STREAM, 1));
}

TEST_F(controls, sends_follow_the_dedicated_core)
{
	begin_trial(IPV4, 0);
	for (int round = 0; round < TRIALS; round++) {
		stream_queue(STREAM, SOME);
		stream_announce(STREAM);
		set_module_parameter("cpus", "%d", round % 2);
		pin_to(!(round % 2));
		ASSERT_TRUE(stream_arrives(STREAM));
		AWAIT(sender_transmits(STREAM));
	}
}

TEST_F(controls, bytes_outlast_their_core_and_sends_return_to_it)
{
	begin_trial(IPV6, 0);
	stream_queue(STREAM, SOME);
	write_file(SECOND_CPU, "0");
	ASSERT_TRUE(stream_arrives(STREAM));
	for (int i = 0; i < 10; i++) {
		ASSERT_EQ(SOME, stream_send(STREAM, SOME));
		ASSERT_TRUE(stream_arrives(STREAM));
	}
	write_file(SECOND_CPU, "1");
	AWAIT(sender_transmits(STREAM));
}

static volatile bool hogging;

/* Takes the dedicated core from its sender, at whatever that is doing by then. */
static void *hog(void *microseconds)
{
	pin_to(1);
	REQUIRE(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }));
	usleep((long)microseconds);
	for (hogging = true; hogging;)
		;
	return NULL;
}

static void send_burst(void)
{
	for (int i = 0; i < 8; i++)
		REQUIRE(stream_send(STREAM, SOME) == SOME);
	REQUIRE(stream_arrives(STREAM));
}

TEST_F(controls, a_real_time_task_on_the_core_holds_no_byte_back)
{
	const int rounds = 8;
	pthread_t thread;

	throttle_real_time(false);
	begin_trial(IPV4, 0);
	for (long round = 1; round <= rounds; round++) {
		AWAIT(sender_transmits(STREAM));
		REQUIRE(!pthread_create(&thread, NULL, hog, (void *)(round * 1000)));
		while (!hogging)
			send_burst();
		send_burst();
		send_burst();
		if (round == rounds)
			EXPECT_EQ(MEMSC_BOUNCE_CROWDED, answer_becomes(MEMSC_BOUNCE_CROWDED));
		hogging = false;
		pthread_join(thread, NULL);
	}
	AWAIT(sender_transmits(STREAM));
}

static bool sleeps_for_a_while(pid_t pid)
{
	unsigned long long before = ns_on_cpu(pid);

	usleep(100000);
	return task_state(pid) == 'S' && ns_on_cpu(pid) == before;
}

TEST_F(controls, an_idle_outbox_is_not_polled_and_gives_its_channels_back)
{
	pid_t sender = scanner();

	begin_trial(IPV4, 0);
	AWAIT(sender_transmits(STREAM));
	ASSERT_LT(0, ns_on_cpu(sender));
	AWAIT(!LOAD(stream_outbox->running) && !stream_is_open(STREAM));
	AWAIT(sleeps_for_a_while(sender));
	AWAIT(!LOAD(CHANNEL->holder));
	/* A buffer that is gone reads as zeros. */
	AWAIT(!LOAD(*(__u64 *)stream_buffer(STREAM)));
	AWAIT(sender_transmits(STREAM));
}

TEST_F(controls, buffers_count_against_the_users_memory_until_it_is_idle)
{
	struct stream second;

	set_module_parameter("user_memory_kb", "%zu",
			     (sizeof(struct memsc_outbox) + MEMSC_CHANNEL_BYTES) / 1024);
	REQUIRE(!setresuid(NOBODY, NOBODY, NOBODY) && stream_connect(&second, IPV4, 0));
	begin_trial(IPV4, 0);
	do
		stream_queue(&second, SOME);
	while (stream_ask(STREAM) == MEMSC_BOUNCE_CROWDED);
	EXPECT_EQ(-EDQUOT, answer_becomes(-EDQUOT));
	EXPECT_EQ(SOME, stream_send(STREAM, SOME));
	EXPECT_TRUE(stream_arrives(STREAM));
	EXPECT_TRUE(stream_arrives(&second));
	AWAIT(!LOAD(stream_channel(&second)->holder));
	AWAIT(sender_transmits(STREAM));
}

TEST_HARNESS_MAIN
