// SPDX-License-Identifier: MIT
/* Calls that the trap backend attempts on their owner, and that must not block it. */
#include <linux/net_tstamp.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/un.h>

#include "filter.h"

FIXTURE(trap)
{
	char byte;
};

FIXTURE_SETUP(trap)
{
	setenv("MEMSC_BACKEND", "trap", 1);
	ASSERT_EQ(MEMSC_BACKEND_TRAP, memsc_get_backend());
}

FIXTURE_TEARDOWN(trap)
{
	memsc_unregister();
}

static long cancelled(memsc_idx call)
{
	return memsc_cancel(call) ?: memsc_retval(call);
}

static void ignore(int)
{
}

TEST_F(trap, a_signal_does_not_make_an_empty_pipe_look_ready)
{
	const struct sigaction action = { .sa_handler = ignore };
	const struct itimerval often = { { 0, 500 }, { 0, 500 } };
	struct channel pipe = make_pipe();

	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	for (int64_t end = now() + 1000 * MS; now() < end;) {
		ASSERT_EQ(-ECANCELED, cancelled(memsc_add(SYS_read, pipe.in, &self->byte, 1L)));
	}
}

TEST_F(trap, a_write_that_fills_a_terminal_does_not_block_its_owner)
{
	static char text[1 << 20];
	struct channel first = make_terminal(), second = make_terminal();
	memsc_idx ordered = memsc_add(SYS_write, first.in, text, sizeof(text));
	memsc_idx unordered = memsc_add_async(SYS_write, second.in, text, sizeof(text));

	EXPECT_TRUE(is_readable(first.out, -1) && is_readable(second.out, -1));
	EXPECT_GT(cancelled(ordered), 0);
	EXPECT_GT(cancelled(unordered), 0);
}

TEST(a_slow_tracer_does_not_keep_the_owner_in_the_timers_handler)
{
	static char text[1 << 20];
	pid_t child = MUST(fork());
	int status, signals = 0;

	if (!child) {
		setenv("MEMSC_BACKEND", "trap", 1);
		MUST(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		_exit(cancelled(memsc_add(SYS_write, make_terminal().in, text, sizeof(text))) ==
		      (long)sizeof(text));
	}
	for (; WIFSTOPPED(status = status_of(child)); signals++) {
		long signal = signals < 100 ? WSTOPSIG(status) : SIGKILL;

		usleep(2000);
		MUST(ptrace(PTRACE_SYSCALL, child, NULL, signal == SIGTRAP ? 0 : signal));
		signals -= signal == SIGTRAP;
	}
	EXPECT_GT(signals, 0);
	EXPECT_EQ(0, status);
}

TEST_F(trap, the_owner_does_not_race_with_its_helper_for_data)
{
	struct channel pipe = make_pipe();
	int event = MUST(eventfd(0, 0));
	const struct channel files[] = { pipe, { event, event } };
	uint64_t one = 1, values[2];

	for (int i = 0; i < 2000; i++) {
		const struct channel *file = &files[i % 2];
		memsc_idx first = memsc_add_async(SYS_read, file->in, &values[0], 8L), second;

		memsc_wait_for(first, i % 7 * 20000);
		MUST(write(file->out, &one, 8));
		for (int64_t end = now() + i % 101 * 300; now() < end;)
			;
		second = memsc_add(SYS_read, file->in, &values[1], 8L);
		memsc_wait_any();
		ASSERT_EQ(8 - ECANCELED, cancelled(first) + cancelled(second));
	}
}

static int watch_signal(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return MUST(signalfd(-1, &set, 0));
}

TEST_F(trap, the_owner_reads_a_signalfd_even_while_a_helper_has_a_call)
{
	struct signalfd_siginfo info;
	int fd = watch_signal(SIGUSR1);

	memsc_add_async(SYS_read, make_pipe().in, &self->byte, 1L);
	raise(SIGUSR1);
	EXPECT_EQ((long)sizeof(info), ASYNC(read, fd, &info, sizeof(info)));
}

TEST_F(trap, the_monitor_does_not_discard_the_event_of_the_owners_signalfd)
{
	struct signalfd_siginfo infos[2];
	struct memsc_completion done;
	int fd = watch_signal(SIGRTMIN);

	for (int loop = 0; loop < 2; loop++) {
		for (int i = 0; i < 2; i++)
			MUST(memsc_add_async(SYS_read, fd, &infos[i], sizeof(*infos)));
		for (int i = 0; i < 2; i++)
			raise(SIGRTMIN);
		/* Gives the monitor its chance to poll, for which the signals are not pending. */
		usleep(50000);
		for (int i = 0; i < 2; i++) {
			if (loop)
				ASSERT_TRUE(is_readable(memsc_fd(), 5000));
			ASSERT_EQ(1, memsc_reap(&done, 1, 5000 * MS));
			EXPECT_EQ((long)sizeof(*infos), done.result);
		}
	}
}

static void *own_tid(void *)
{
	return (void *)(long)gettid();
}

/* The guest is quiet, so the difference between two of these counts the threads in between. */
static long next_tid(void)
{
	return (long)in_thread(own_tid, NULL);
}

TEST_F(trap, calls_behind_a_blocked_one_start_no_threads_and_go_on_without_their_owner)
{
	struct channel blocker = make_pipe(), sink = make_pipe();
	long before = next_tid();

	ASSERT_EQ(0, memsc_reserve(501));
	MUST(memsc_add(SYS_read, blocker.in, &self->byte, 1L));
	for (int i = 0; i < 500; i++)
		MUST(memsc_add(SYS_write, sink.out, "x", 1L));
	EXPECT_LT(next_tid() - before, 20);
	put(blocker.out, "x");
	AWAIT(bytes_in(sink.in) == 500);
}

TEST_F(trap, waiting_chains_start_no_threads_and_go_on_without_their_owner)
{
	static char reply[1 << 19];
	struct channel sockets = make_sockets();
	const struct memsc_step steps[] = {
		{ SYS_recvfrom, 0, { sockets.in, (long)&self->byte, 1 }, NULL },
		{ SYS_sendto, 0, { sockets.in, (long)reply, sizeof(reply) }, NULL },
	};
	long before = next_tid();

	for (int i = 0; i < 50; i++) {
		static char received[sizeof(reply)];
		memsc_idx chain = memsc_add_chain(steps, 2, MEMSC_FOREVER);

		put(sockets.out, "x");
		ASSERT_EQ((long)sizeof(reply),
			  recv(sockets.out, received, sizeof(reply), MSG_WAITALL));
		ASSERT_EQ((long)sizeof(reply), memsc_retval(chain));
	}
	EXPECT_LT(next_tid() - before, 20);
}

/* Has reads wait in quick succession. */
static void make_busy(struct channel channel)
{
	char byte;

	for (int i = 0; i < 5; i++) {
		memsc_idx call = memsc_add_async(SYS_read, channel.in, &byte, 1L);

		put(channel.out, "x");
		MUST(memsc_retval(call));
	}
}

TEST_F(trap, a_change_of_a_busy_files_mode_takes_effect_at_once)
{
	struct channel first = make_sockets(), second = make_sockets();

	make_busy(first);
	MUST(fcntl(first.in, F_SETFL, O_NONBLOCK));
	EXPECT_EQ(-EAGAIN, cancelled(memsc_add_async(SYS_read, first.in, &self->byte, 1L)));
	make_busy(second);
	MUST(setsockopt(second.in, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 0, 1000 },
			sizeof(struct timeval)));
	EXPECT_EQ(-EAGAIN, ASYNC(read, second.in, &self->byte, 1L));
}

TEST_F(trap, a_file_that_takes_a_busy_files_number_is_watched)
{
	struct channel old = make_sockets(), new = make_sockets();

	make_busy(old);
	MUST(dup2(new.in, old.in));
	make_busy((struct channel){ old.in, new.out });
	EXPECT_EQ(-ETIME,
		  memsc_retval(memsc_add_timed(30 * MS, SYS_read, old.in, &self->byte, 1L)));
}

TEST_F(trap, a_read_waits_for_the_low_water_mark)
{
	struct channel sockets = make_sockets();
	char text[16] = "";

	MUST(setsockopt(sockets.in, SOL_SOCKET, SO_RCVLOWAT, &(int){ 4 }, sizeof(int)));
	for (int early = 0; early < 2; early++) {
		memsc_idx call;

		if (early)
			put(sockets.out, "a");
		call = memsc_add_async(SYS_read, sockets.in, text, 15L);
		if (!early)
			put(sockets.out, "a");
		EXPECT_BLOCKED(call);
		put(sockets.out, "bcd");
		EXPECT_EQ(4, memsc_retval(call));
		EXPECT_STREQ("abcd", text);
	}
}

TEST_F(trap, the_memory_devices_need_no_helper)
{
	int zero = MUST(open("/dev/zero", O_RDWR));

	EXPECT_EQ(1, ASYNC(read, zero, &self->byte, 1L));
	EXPECT_EQ(1, ASYNC(write, zero, &self->byte, 1L));
	EXPECT_EQ(0, count_servers());
}

TEST_F(trap, a_datagram_for_a_full_queue_does_not_block_its_owner)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct sockaddr *name = (struct sockaddr *)&address;
	int receiver = MUST(socket(AF_UNIX, SOCK_DGRAM, 0)), sender;
	socklen_t size = sizeof(address);
	memsc_idx call;

	MUST(bind(receiver, name, sizeof(address.sun_family)));
	MUST(getsockname(receiver, name, &size));
	/* A fresh sender each time, so that it is the receiver's queue that fills. */
	while (sender = MUST(socket(AF_UNIX, SOCK_DGRAM, 0)),
	       sendto(sender, "x", 1, MSG_DONTWAIT, name, size) == 1)
		close(sender);
	call = memsc_add(SYS_sendto, sender, "x", 1L, 0, name, size);
	EXPECT_BLOCKED(call);
	MUST(read(receiver, &self->byte, 1));
	EXPECT_EQ(1, memsc_retval(call));
}

TEST_F(trap, a_timestamp_in_the_error_queue_does_not_make_a_socket_look_readable)
{
	const int stamps = SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE;
	struct sockaddr_in address;
	int client = MUST(socket(AF_INET, SOCK_STREAM, 0));

	make_listener(&address, 1);
	MUST(connect(client, (struct sockaddr *)&address, sizeof(address)));
	MUST(setsockopt(client, SOL_SOCKET, SO_TIMESTAMPING, &stamps, sizeof(stamps)));
	put(client, "x");
	ASSERT_TRUE(is_readable(client, -1));
	EXPECT_EQ(-ECANCELED, cancelled(memsc_add(SYS_read, client, &self->byte, 1L)));
}

static void *accept_all(void *listener)
{
	while (!close(accept((long)listener, NULL, NULL)))
		;
	return NULL;
}

TEST_F(trap, a_connection_that_another_thread_takes_first_does_not_block_its_owner)
{
	struct sockaddr_in address;
	long listener = make_listener(&address, 64);
	pthread_t rival;

	MUST(-pthread_create(&rival, NULL, accept_all, (void *)listener));
	for (int i = 0; i < 300; i++) {
		int client = MUST(socket(AF_INET, SOCK_STREAM, 0));
		long server;

		MUST(connect(client, (struct sockaddr *)&address, sizeof(address)));
		server = cancelled(memsc_add_async(SYS_accept, listener, NULL, NULL));
		ASSERT_TRUE(server == -ECANCELED || !close(server));
		close(client);
	}
}

TEST_F(trap, a_filter_that_refuses_a_twin_does_not_fail_the_call)
{
	struct channel sockets = make_sockets();
	memsc_idx reading;

	filter_call(SYS_recvfrom, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
	filter_call(SYS_sendto, SECCOMP_RET_ERRNO | ENOSYS, SECCOMP_RET_ALLOW);
	reading = memsc_add_async(SYS_read, sockets.in, &self->byte, 1L);
	EXPECT_EQ(1, ASYNC(write, sockets.out, "x", 1L));
	EXPECT_EQ(1, memsc_retval(reading));
}

TEST_HARNESS_MAIN
