// SPDX-License-Identifier: MIT
/* A channel ends with its descriptor, its process or its mapping, and its bytes still arrive. */
#include <sys/epoll.h>

#include "sends.h"
#include "stall.h"
#include "uring.h"

/* A stopped outbox keeps its channels for twice as long. */
#define HALF_LINGER_NS 500000000

SENDS_FIXTURE(closing)

static struct uring uring;

static void *close_it(void *unused)
{
	REQUIRE(!close(STREAM->fd));
	return unused;
}

static void *replace_it(void *unused)
{
	REQUIRE(dup2(STDERR_FILENO, STREAM->fd) >= 0);
	return unused;
}

static void *close_its_range(void *unused)
{
	REQUIRE(!close_range(STREAM->fd, STREAM->fd, 0));
	return unused;
}

static void *close_it_in_a_thread(void *unused)
{
	__atomic_store_n(&CHANNEL->holder, 0, __ATOMIC_RELAXED);
	return run_thread(close_it, unused);
}

static void *close_it_by_io_uring(void *unused)
{
	REQUIRE(!uring_call(&uring,
			    (struct io_uring_sqe){ .opcode = IORING_OP_CLOSE, .fd = STREAM->fd }));
	return unused;
}

TEST_F(closing, the_last_close_sends_the_bytes_and_then_the_end)
{
	EACH_TRIAL() {
		stream_queue(STREAM, SOME);
		close_it(NULL);
		ASSERT_TRUE(stream_ends(STREAM));
	}
}

TEST_F(closing, any_close_ends_the_channel_though_the_socket_lives_on)
{
	void *(*const ways[])(void *) = { close_it, replace_it, close_its_range,
					  close_it_in_a_thread, close_it_by_io_uring };

	uring_open(&uring);
	for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
		EACH_TRIAL() {
			int other = dup(STREAM->fd);

			stream_queue(STREAM, SOME);
			ways[way](NULL);
			EXPECT_FALSE(stream_is_open(STREAM));
			EXPECT_EQ(0, LOAD(CHANNEL->holder));
			EXPECT_EQ(0, stream_queued(STREAM));
			STREAM->fd = other;
			stream_queue(STREAM, SOME);
			ASSERT_TRUE(stream_arrives(STREAM));
		}
	}
}

TEST_F(closing, the_next_socket_of_that_number_gets_only_its_own_bytes)
{
	struct stream next;

	EACH_TRIAL() {
		int old = dup(STREAM->fd), fresh;

		REQUIRE(stream_connect(&next, variant->address, 0));
		next.sent = next.received = 1000;
		stream_queue(STREAM, SOME);
		fresh = next.fd;
		next.fd = dup2(fresh, STREAM->fd);
		close(fresh);
		STREAM->fd = old;
		stream_queue(&next, 2 * SOME);
		REQUIRE(!shutdown(next.fd, SHUT_WR) && !shutdown(old, SHUT_WR));
		ASSERT_TRUE(stream_ends(STREAM));
		ASSERT_TRUE(stream_ends(&next));
		stream_close(&next);
	}
}

static void *close_a_copy(void *unused)
{
	REQUIRE(!close(dup(STREAM->fd)));
	return unused;
}

TEST_F(closing, an_unannounced_close_by_another_thread_ends_all_deferring)
{
	bool running;

	do {
		CONNECT();
		stream_queue(STREAM, SOME);
		run_thread(close_a_copy, NULL);
		stream_queue(STREAM, SOME);
		run_thread(close_it, NULL);
		ASSERT_TRUE(stream_ends(STREAM));
		close(STREAM->peer);
		CONNECT();
		/* The close does not count if the outbox had stopped by itself. */
		running = stream_ask(STREAM) != MEMSC_BOUNCE_CLOSES;
		stream_close(STREAM);
	} while (running);
	EXPECT_EQ(0, LOAD(stream_outbox->running));
}

TEST_F(closing, a_childs_close_leaves_the_channel_alone)
{
	EACH_TRIAL() {
		uint64_t began = now_ns();

		stream_grant(STREAM);
		RUN_CHILD(close_it(NULL));
		trial->late = LOAD(CHANNEL->holder) != STREAM_HOLDER;
		ASSERT_TRUE(!trial->late || now_ns() - began > HALF_LINGER_NS);
	}
}

/* The module learns of closes through a record lock of its own. */
TEST_F(closing, another_process_can_lock_the_whole_socket)
{
	EACH_TRIAL() {
		stream_queue(STREAM, SOME);
		RUN_CHILD(
			REQUIRE(!fcntl(STREAM->fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK })));
		ASSERT_TRUE(stream_arrives(STREAM));
		AWAIT(sender_transmits(STREAM));
	}
}

TEST_F(closing, epoll_forgets_the_socket_at_once)
{
	int epoll = epoll_create1(0);

	EACH_TRIAL() {
		struct epoll_event event = { .events = EPOLLOUT };

		REQUIRE(!epoll_ctl(epoll, EPOLL_CTL_ADD, STREAM->fd, &event));
		stream_queue(STREAM, SOME);
		if (done % 2)
			stream_announce(STREAM);
		ASSERT_EQ(1, epoll_wait(epoll, &event, 1, 0));
		close_it(NULL);
		EXPECT_EQ(0, epoll_wait(epoll, &event, 1, 0));
		ASSERT_TRUE(stream_ends(STREAM));
	}
}

FIXTURE(process){};
FIXTURE_SETUP(process)
{
	begin_sends();
}

FIXTURE_TEARDOWN(process)
{
}

FIXTURE_VARIANT(process)
{
	const char *address;
	bool shares; /* the parent keeps the socket open */
};

FIXTURE_VARIANT_ADD(process, ipv4_alone){ IPV4, false };
FIXTURE_VARIANT_ADD(process, ipv6_shared){ IPV6, true };

/* Whether a child's bytes arrive once it has queued them and called @end, which gives @status. */
static bool survives(void (*end)(void), int status, bool shares)
{
	int go[2];
	pid_t child;
	char byte;

	REQUIRE(!pipe(go));
	child = fork();
	if (!child) {
		close(go[1]);
		REQUIRE(!read(go[0], &byte, 1));
		stream_queue(STREAM, SOME);
		end();
	}
	if (!shares)
		close(STREAM->fd);
	close(go[0]);
	close(go[1]);
	return wait_status(child) == status &&
	       (shares ? stream_arrives(STREAM) : stream_ends(STREAM));
}

static void leave(void)
{
	_exit(0);
}

static void be_killed(void)
{
	raise(SIGKILL);
}

static void be_killed_in_a_send(void)
{
	__sync_fetch_and_or(&CHANNEL->state, MEMSC_CHANNEL_WRITING);
	raise(SIGKILL);
}

TEST_F(process, bytes_outlast_an_exit)
{
	EACH_TRIAL()
		ASSERT_TRUE(survives(leave, 0, variant->shares));
}

TEST_F(process, bytes_outlast_a_kill)
{
	EACH_TRIAL()
		ASSERT_TRUE(survives(done % 2 ? be_killed : be_killed_in_a_send, SIGKILL,
				     variant->shares));
}

/* The new program sends the next bytes: see main(). */
static void execute(void)
{
	char fd[16];

	snprintf(fd, sizeof(fd), "%d", STREAM->fd);
	STREAM->sent += SOME;
	execl("/proc/self/exe", "sends_lifetime", "--go-on", fd, NULL);
	_exit(1);
}

TEST_F(process, bytes_come_before_those_of_the_next_program)
{
	EACH_TRIAL()
		ASSERT_TRUE(survives(execute, 0, variant->shares));
}

TEST_F(process, bytes_outlast_the_mapping_and_a_new_outbox_gets_the_socket)
{
	EACH_TRIAL() {
		stream_queue(STREAM, SOME);
		stream_unmap_outbox();
		ASSERT_TRUE(stream_arrives(STREAM));
		AWAIT(stream_ask(STREAM) != -EBUSY);
		AWAIT(sender_transmits(STREAM));
	}
}

TEST_F(process, a_child_has_an_empty_outbox_of_its_own_in_the_same_mappings)
{
	struct stream own;
	char *buffer, *segment;

	CONNECT();
	stream_queue(STREAM, SOME);
	buffer = stream_buffer(STREAM);
	segment = memsc_segment_of(stream_outbox, STREAM->fd);
	RUN_CHILD({
		REQUIRE(!stream_outbox->running && !CHANNEL->state && !CHANNEL->holder);
		memset(buffer, 0, MEMSC_CHANNEL_BYTES);
		REQUIRE(stream_connect(&own, variant->address, 0));
		AWAIT(sender_transmits(&own));
		REQUIRE(memsc_segment_of(stream_outbox, own.fd) == segment);
	});
	ASSERT_TRUE(stream_arrives(STREAM));
	AWAIT(sender_transmits(STREAM));
}

TEST(a_socket_holds_the_module_until_it_is_closed)
{
	begin_sends();
	begin_trial(IPV6, 0);
	stream_queue(STREAM, SOME);
	stream_unmap_outbox();
	close(stream_device);
	ASSERT_TRUE(stream_arrives(STREAM));
	EXPECT_EQ(-1, syscall(SYS_delete_module, "memsc", O_NONBLOCK));
	EXPECT_EQ(SOME, stream_write(STREAM, SOME));
	close(STREAM->fd);
	EXPECT_TRUE(stream_ends(STREAM));
	AWAIT(module_is_unused());
	EXPECT_EQ(0, syscall(SYS_delete_module, "memsc", O_NONBLOCK));
	ASSERT_EQ(0, system("memsc-load"));
}

/* TCP keeps the socket locked while it copies. */
static void *receive_into(void *page)
{
	return (void *)recv(STREAM->fd, page, 1, 0);
}

TEST(a_stopped_outbox_frees_the_channel_of_a_socket_that_was_locked)
{
	struct stream idle;
	pthread_t receiver;
	void *page, *received;
	int faults;

	begin_sends();
	do {
		struct uffd_msg fault;

		faults = stall(&page);
		begin_trial(IPV4, 0);
		REQUIRE(stream_connect(&idle, IPV4, 0) && write(STREAM->peer, "x", 1) == 1);
		stream_grant(&idle);
		stream_grant(STREAM);
		REQUIRE(!pthread_create(&receiver, NULL, receive_into, page) &&
			read(faults, &fault, sizeof(fault)) == sizeof(fault));
		/* The review that frees this channel has to pass the other over. */
		AWAIT(!LOAD(stream_channel(&idle)->holder));
		trial->late = !LOAD(CHANNEL->holder);
		close(faults);
		pthread_join(receiver, &received);
		EXPECT_EQ(1, (long)received);
		AWAIT(!LOAD(CHANNEL->holder));
		stream_close(&idle);
	} while (!end_trial());
}

TEST(a_close_takes_the_channel_from_its_holder_before_it_waits_for_the_socket)
{
	pthread_t receiver, closer;
	struct uffd_msg fault;
	void *page;
	int faults;

	begin_sends();
	do {
		faults = stall(&page);
		begin_trial(IPV4, 0);
		REQUIRE(write(STREAM->peer, "x", 1) == 1);
		stream_grant(STREAM);
		REQUIRE(!pthread_create(&receiver, NULL, receive_into, page) &&
			read(faults, &fault, sizeof(fault)) == sizeof(fault));
		trial->late = !LOAD(CHANNEL->holder);
		REQUIRE(!pthread_create(&closer, NULL, close_it, NULL));
		AWAIT(!LOAD(CHANNEL->holder));
		close(faults);
		pthread_join(receiver, NULL);
		pthread_join(closer, NULL);
	} while (!end_trial());
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "--go-on"))
		return stream_write(&(struct stream){ .fd = atoi(argv[2]), .sent = SOME }, SOME) !=
		       SOME;
	return test_harness_run(argc, argv);
}
