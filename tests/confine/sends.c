// SPDX-License-Identifier: MIT
/* A channel is granted only for sends that the thread could make, and is paid for by its cgroup. */
#include <sys/ptrace.h>
#include <sys/stat.h>

#include "../kmod/sends.h"
#include "filters.h"

#define ROOT "/sys/fs/cgroup/"
#define GROUP ROOT "sending/"
#define DENY (SECCOMP_RET_ERRNO | EPERM)

FIXTURE(restricted){};
FIXTURE_SETUP(restricted)
{
	begin_sends();
}

FIXTURE_TEARDOWN(restricted)
{
}

/* The other arguments are not known when a channel is granted. */
static void deny_by_argument(unsigned int nr, unsigned int argument, unsigned int value)
{
	struct sock_filter code[] = {
		FETCH(nr),
		UNLESS(JEQ, nr, 3),
		FETCH(args[argument]),
		UNLESS(JEQ, value, 1),
		RETURN(DENY),
		RETURN(SECCOMP_RET_ALLOW),
	};

	install(code, ARRAY_SIZE(code), 0);
}

TEST_F(restricted, a_channel_stands_in_only_for_calls_that_the_filters_surely_allow)
{
	begin_trial(IPV4, 0);
	deny_by_argument(SYS_write, 0, STREAM->peer);
	stream_grant(STREAM);
	EXPECT_EQ(MEMSC_SEND_WRITE | MEMSC_SEND_WRITEV | MEMSC_SEND_SENDTO | MEMSC_SEND_SENDMSG,
		  CHANNEL->calls);
	deny_by_argument(SYS_write, 0, STREAM->fd);
	filter_one(SYS_writev, SECCOMP_RET_LOG, 0);
	stream_grant(STREAM);
	EXPECT_EQ(MEMSC_SEND_SENDTO | MEMSC_SEND_SENDMSG, CHANNEL->calls);
	deny_by_argument(SYS_sendmsg, 2, MSG_OOB);
	stream_grant(STREAM);
	EXPECT_EQ(MEMSC_SEND_SENDTO, CHANNEL->calls);
	AWAIT(sender_transmits(STREAM));
	filter_one(SYS_sendto, DENY, 0);
	EXPECT_EQ(MEMSC_BOUNCE_SECCOMP, stream_ask(STREAM));
}

static void deny_the_descriptor(void)
{
	struct sock_filter code[] = {
		FETCH(args[0]),
		UNLESS(JEQ, STREAM->fd, 1),
		RETURN(DENY),
		RETURN(SECCOMP_RET_ALLOW),
	};

	install(code, ARRAY_SIZE(code), 0);
}

TEST_F(restricted, a_later_filter_takes_the_channel_away)
{
	require_channel_lost(deny_the_descriptor, MEMSC_BOUNCE_SECCOMP, NULL);
}

static void deny_it_when_the_outbox_has_stopped(void)
{
	AWAIT(!stream_is_open(STREAM));
	deny_the_descriptor();
}

TEST_F(restricted, a_channel_that_was_idle_when_a_filter_came_does_not_open_again)
{
	require_channel_lost(deny_it_when_the_outbox_has_stopped, MEMSC_BOUNCE_SECCOMP, NULL);
}

TEST_F(restricted, a_filter_that_denies_the_ioctl_denies_the_trigger)
{
	const char *pages = mmap(NULL, MEMSC_TRIGGER_PAGES * MEMSC_TRIGGER_PAGE_SIZE, PROT_READ,
				 MAP_SHARED, stream_device, 0);
	struct memsc_grant no_socket = { .fd = -1, .holder = STREAM_HOLDER };
	unsigned int position = 0;

	deny_by_argument(SYS_ioctl, 1, TIOCSTI);
	EXPECT_EQ(MEMSC_BOUNCE_FILE, memsc_trigger_grant(pages, &position, &no_socket));
	deny_by_argument(SYS_ioctl, 1, MEMSC_IOC_GRANT);
	EXPECT_EQ(MEMSC_BOUNCE_SECCOMP, memsc_trigger_grant(pages, &position, &no_socket));
}

static void be_traced(void)
{
	MUST(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
}

TEST_F(restricted, a_tracer_takes_the_channel_away)
{
	require_channel_lost(be_traced, MEMSC_BOUNCE_TRACED, NULL);
}

static void drop_root(void)
{
	MUST(setresuid(NOBODY, NOBODY, NOBODY));
}

TEST_F(restricted, new_credentials_have_to_ask_again)
{
	require_channel_lost(drop_root, 0, NULL);
}

static void *deny_for_all_threads(void *nothing)
{
	filter_one(SYS_sendto, DENY, SECCOMP_FILTER_FLAG_TSYNC);
	return nothing;
}

static void have_another_thread_filter(void)
{
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, deny_for_all_threads, NULL));
	pthread_join(thread, NULL);
}

TEST_F(restricted, a_filter_from_another_thread_takes_the_channel_away)
{
	require_channel_lost(have_another_thread_filter, 0, NULL);
}

static void *keep_outbox_running(void *stream)
{
	for (;; usleep(1000))
		sender_transmits(stream);
	return NULL;
}

TEST_F(restricted, a_channel_that_is_not_used_loses_its_credit_too)
{
	static struct stream busy;
	pthread_t thread;

	begin_trial(IPV4, 0);
	stream_grant(STREAM);
	REQUIRE(stream_connect(&busy, IPV4, 0) &&
		!pthread_create(&thread, NULL, keep_outbox_running, &busy));
	stream_grant(STREAM);
	filter_one(SYS_sendto, DENY, 0);
	AWAIT(!stream_is_open(STREAM));
	EXPECT_EQ(MEMSC_PUT_CLOSED, stream_put(STREAM, 1));
}

FIXTURE(grouped){};
FIXTURE_SETUP(grouped)
{
	write_file(ROOT "cgroup.subtree_control", "+cpu +cpuset +memory +pids");
	MUST(mkdir(GROUP, 0755));
	write_file(GROUP "cgroup.procs", "0");
	begin_sends();
	begin_trial(IPV4, 0);
}

FIXTURE_TEARDOWN_PARENT(grouped)
{
	AWAIT(!rmdir(GROUP));
}

/* Keeps the outbox busy until it stops. Returns the next answer. */
static long answer_after_stopping(void)
{
	while (LOAD(stream_outbox->running)) {
		stream_put(STREAM, SOME);
		REQUIRE(stream_arrives(STREAM));
	}
	return stream_ask(STREAM);
}

TEST_F(grouped, no_sender_works_outside_the_cpuset)
{
	stream_queue(STREAM, SOME);
	write_file(GROUP "cpuset.cpus", "0");
	EXPECT_EQ(MEMSC_BOUNCE_CROWDED, answer_after_stopping());
	EXPECT_TRUE(stream_arrives(STREAM));
	write_file(GROUP "cpuset.cpus", "0-1");
	AWAIT(sender_transmits(STREAM));
}

TEST_F(grouped, no_sender_works_under_a_quota)
{
	stream_queue(STREAM, SOME);
	write_file(GROUP "cpu.max", "150000 100000");
	EXPECT_EQ(MEMSC_BOUNCE_QUOTA, answer_after_stopping());
	EXPECT_TRUE(stream_arrives(STREAM));
	write_file(GROUP "cpu.max", "max");
	AWAIT(sender_transmits(STREAM));
}

TEST_F(grouped, a_sender_takes_no_place_among_the_tasks)
{
	write_file(GROUP "pids.max", "1");
	AWAIT(sender_transmits(STREAM));
}

static long own_time_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

TEST_F(grouped, the_senders_time_is_charged)
{
	const long wanted_us = 100000;
	long own = own_time_us(), before = read_number(GROUP "cpu.stat", "usage_usec ");

	do {
		sender_transmits(STREAM);
		usleep(1000);
	} while (own_stat().sender_ns < 2000ULL * wanted_us);
	own = own_time_us() - own;
	EXPECT_LT(wanted_us, read_number(GROUP "cpu.stat", "usage_usec ") - before - own);
}

TEST_F(grouped, buffers_are_charged_and_given_back)
{
	const long size = 64 * MEMSC_CHANNEL_BYTES;
	long before, with_buffers;

	before = read_number(GROUP "memory.current", "");
	for (int i = 0; i < 64; i++) {
		STREAM->fd = dup2(STREAM->fd, 100 + i);
		close(100 + i - 1);
		AWAIT(stream_ask(STREAM) == 0);
	}
	with_buffers = read_number(GROUP "memory.current", "");
	EXPECT_LT(before + size / 2, with_buffers);
	AWAIT(read_number(GROUP "memory.current", "") < with_buffers - size / 2);
}

TEST_HARNESS_MAIN
