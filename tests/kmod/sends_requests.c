// SPDX-License-Identifier: MIT
/* Requests for channels, by ioctl and by the trigger pages, and an outbox that is misused. */
#include <linux/net_tstamp.h>
#include <sys/resource.h>

#include "seeded.h"
#include "sends.h"

#define PAGE MEMSC_TRIGGER_PAGE_SIZE
#define TRIGGER_SIZE (MEMSC_TRIGGER_PAGES * PAGE)

FIXTURE(requests)
{
	const char *pages;
	unsigned int position;
};

FIXTURE_SETUP(requests)
{
	begin_sends();
	begin_trial(IPV4, 0);
	self->pages = mmap(NULL, TRIGGER_SIZE, PROT_READ, MAP_SHARED, stream_device, 0);
	self->position = 0;
	ASSERT_NE(MAP_FAILED, self->pages);
}

FIXTURE_TEARDOWN(requests)
{
}

static struct memsc_grant *usual(void)
{
	static __thread struct memsc_grant grant;

	grant = (struct memsc_grant){ PTR(stream_outbox), STREAM->fd, MEMSC_GRANT_ALWAYS,
				      STREAM_HOLDER,	  0,	      0 };
	return &grant;
}

static long ask(struct memsc_grant *grant)
{
	long result;

	while ((result = ioctl(stream_device, MEMSC_IOC_GRANT, grant)) == MEMSC_BOUNCE_CROWDED)
		usleep(1000);
	return result < 0 ? -errno : result;
}

#define ASK_WITH(field, value)                       \
	({                                           \
		struct memsc_grant *grant = usual(); \
		grant->field = value;                \
		ask(grant);                          \
	})

TEST_F(requests, a_malformed_request_is_refused)
{
	stream_grant(STREAM);
	EXPECT_EQ(-EFAULT, ask(NULL));
	EXPECT_EQ(-EINVAL, ASK_WITH(flags, 2));
	EXPECT_EQ(-EINVAL, ASK_WITH(reserved, 1));
	EXPECT_EQ(-EINVAL, ASK_WITH(holder, 0));
	EXPECT_EQ(-EINVAL, ASK_WITH(size, MEMSC_CHANNEL_BYTES + 1));
	EXPECT_EQ(-EINVAL, ASK_WITH(outbox, PTR(stream_outbox) + PAGE));
	EXPECT_EQ(-EINVAL, ASK_WITH(outbox, PTR(self->pages)));
	EXPECT_EQ(-EINVAL, ASK_WITH(outbox, PTR(trial)));
	EXPECT_EQ(-EINVAL, ASK_WITH(outbox, 1ULL << 63));
	AWAIT(sender_transmits(STREAM));
}

TEST_F(requests, only_a_plain_established_tcp_socket_gets_a_channel)
{
	int pair[2], listener = socket(AF_INET, SOCK_STREAM, 0);

	REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair) && !listen(listener, 1) &&
		!set_option(STREAM->peer, SOL_SOCKET, SO_TIMESTAMPING,
			    SOF_TIMESTAMPING_TX_SOFTWARE));
	EXPECT_EQ(MEMSC_BOUNCE_FILE, ASK_WITH(fd, -1));
	EXPECT_EQ(MEMSC_BOUNCE_FILE, ASK_WITH(fd, 999));
	EXPECT_EQ(MEMSC_BOUNCE_FILE, ASK_WITH(fd, stream_device));
	EXPECT_EQ(MEMSC_BOUNCE_FILE, ASK_WITH(fd, pair[0]));
	EXPECT_EQ(MEMSC_BOUNCE_FILE, ASK_WITH(fd, listener));
	EXPECT_EQ(MEMSC_BOUNCE_FILE, ASK_WITH(fd, socket(AF_INET, SOCK_DGRAM, 0)));
	EXPECT_EQ(MEMSC_BOUNCE_FILE, ASK_WITH(fd, socket(AF_INET6, SOCK_STREAM, 0)));
	EXPECT_EQ(MEMSC_BOUNCE_FILE, ASK_WITH(fd, socket(AF_INET, SOCK_RAW, IPPROTO_TCP)));
	EXPECT_EQ(MEMSC_BOUNCE_FILE, ASK_WITH(fd, STREAM->peer));
	EXPECT_EQ(0, ask(usual()));
}

/* For as long as the stream has its channel, which an idle second ends. */
#define REQUIRE_BUSY(request)                                            \
	do {                                                             \
		long answer;                                             \
                                                                         \
		stream_grant(STREAM);                                    \
		answer = request;                                        \
		trial->late = answer != -EBUSY;                          \
		REQUIRE(!trial->late || now_ns() - began > 1000000000U); \
	} while (0)

static long childs_answer(void)
{
	pid_t child = fork();

	if (!child)
		_exit(-ask(usual()));
	return -WEXITSTATUS(wait_status(child));
}

TEST_F(requests, a_socket_has_one_channel_and_a_channel_one_socket)
{
	REQUIRE(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 20000, 20000 }));
	for (int way = 0; way < 3; way++) {
		EACH_TRIAL_AT(IPV4, 0) {
			int alias = dup(STREAM->fd);
			int rival = dup2(STREAM->peer, STREAM->fd + MEMSC_CHANNELS);
			uint64_t began = now_ns();

			REQUIRE_BUSY(way == 2 ? childs_answer() :
						ASK_WITH(fd, way ? alias : rival));
			close(alias);
			close(rival);
		}
	}
}

TEST_F(requests, a_channel_grows_with_bytes_in_it)
{
	struct memsc_grant *first = usual();

	ASSERT_EQ(0, ask(first));
	stream_outbox = (void *)first->outbox;
	EXPECT_EQ(PAGE, CHANNEL->capacity);
	for (unsigned int size = PAGE; size < MEMSC_CHANNEL_BYTES; size *= 2) {
		while (!stream_commit(STREAM, size - SOME))
			ASSERT_EQ(0, ASK_WITH(size, size));
		ASSERT_EQ(0, ASK_WITH(size, size + 1));
		EXPECT_EQ(2 * size, CHANNEL->capacity);
		ASSERT_TRUE(stream_arrives(STREAM));
	}
}

TEST_F(requests, a_limited_address_space_gets_no_outbox)
{
	REQUIRE(!setrlimit(RLIMIT_AS, &(struct rlimit){ 1ULL << 40, 1ULL << 40 }));
	EXPECT_EQ(-ENOMEM, ask(usual()));
}

static long mapped_bytes(void)
{
	return read_number("/proc/self/status", "VmSize:") * 1024;
}

static void connect_as(struct stream *stream, int fd)
{
	REQUIRE(stream_connect(stream, IPV4, 0) && dup2(stream->fd, fd) == fd);
	close(stream->fd);
	stream->fd = fd;
}

TEST_F(requests, buffers_are_mapped_as_needed_and_not_past_a_later_limit)
{
	struct stream near = *STREAM, far, beyond;
	const long before = mapped_bytes();

	stream_queue(&near, SOME);
	EXPECT_EQ(sizeof(*stream_outbox) + MEMSC_SEGMENT_BYTES, mapped_bytes() - before);
	connect_as(&far, 10 * MEMSC_SEGMENT_CHANNELS - 1);
	connect_as(&beyond, 10 * MEMSC_SEGMENT_CHANNELS);
	stream_queue(&far, SOME);
	EXPECT_EQ(sizeof(*stream_outbox) + 2 * MEMSC_SEGMENT_BYTES, mapped_bytes() - before);
	REQUIRE(!setrlimit(RLIMIT_AS, &(struct rlimit){ 1ULL << 40, 1ULL << 40 }));
	EXPECT_EQ(-ENOMEM, stream_ask(&beyond));
	ASSERT_TRUE(stream_arrives(&near) && stream_arrives(&far));
	AWAIT(sender_transmits(&far));
}

TEST_F(requests, only_a_segment_of_a_mapped_outbox_has_pages)
{
	char *buffer, *segment;
	int ends[2];

	REQUIRE(!pipe(ends));
	stream_queue(STREAM, SOME);
	segment = memsc_segment_of(stream_outbox, STREAM->fd);
	buffer = stream_buffer(STREAM);
	EXPECT_EQ(1, write(ends[1], buffer, 1));
	EXPECT_EQ(-1, munmap(segment, PAGE));
	REQUIRE(!munmap(stream_outbox, sizeof(*stream_outbox)));
	EXPECT_EQ(-1, write(ends[1], buffer, 1));
	EXPECT_TRUE(stream_arrives(STREAM));
}

TEST_F(requests, the_mappings_cannot_be_split_moved_or_made_otherwise)
{
	const size_t size = sizeof(*stream_outbox);

	stream_queue(STREAM, SOME);
	EXPECT_EQ(-1, munmap(stream_outbox, PAGE));
	EXPECT_EQ(-1, mprotect(stream_outbox, size, PROT_READ | PROT_EXEC));
	EXPECT_EQ(MAP_FAILED, mremap(stream_outbox, 0, size, MREMAP_MAYMOVE));
	EXPECT_EQ(MAP_FAILED,
		  mremap(stream_outbox, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, 0x3a00000000));
	EXPECT_EQ(-1, munmap((void *)self->pages, PAGE));
	EXPECT_EQ(-1, mprotect((void *)self->pages, TRIGGER_SIZE, PROT_WRITE));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_READ, MAP_SHARED, stream_device, 0));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, TRIGGER_SIZE, PROT_READ, MAP_PRIVATE, stream_device, 0));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, TRIGGER_SIZE, PROT_WRITE, MAP_SHARED, stream_device, 0));
	/* This one is allowed: the pages come back as they were. */
	EXPECT_EQ(0, madvise(stream_outbox, size, MADV_DONTNEED));
	AWAIT(sender_transmits(STREAM));
}

/* Whether the trigger pages grant a channel to a new holder. */
static bool triggers(const char *pages, unsigned int *position)
{
	static unsigned int holder = STREAM_HOLDER;
	struct memsc_grant *grant = usual();
	int result;

	grant->holder = ++holder;
	while ((result = memsc_trigger_grant(pages, position, grant)) == MEMSC_BOUNCE_CROWDED)
		usleep(1000);
	stream_outbox = (void *)grant->outbox;
	return !result && LOAD(CHANNEL->holder) == holder;
}

#define TRIGGERS() triggers(self->pages, &self->position)

TEST_F(requests, the_trigger_needs_no_descriptor_and_never_runs_out)
{
	close(stream_device);
	for (int i = 0; i < 3 * MEMSC_TRIGGER_PAGES + 1; i++)
		ASSERT_TRUE(TRIGGERS());
	EXPECT_EQ(-EFAULT, memsc_trigger_grant(self->pages, &self->position, NULL));
}

TEST_F(requests, the_trigger_works_on_both_sides_of_a_fork)
{
	for (int i = 0; i < 5; i++)
		ASSERT_TRUE(TRIGGERS());
	RUN_CHILD({
		struct stream own;

		trial = &(struct trial){ 0 };
		REQUIRE(stream_connect(&own, IPV4, 0));
		*STREAM = own;
		for (int i = 0; i < 2 * MEMSC_TRIGGER_PAGES; i++)
			REQUIRE(TRIGGERS());
	});
	for (int i = 0; i < 2 * MEMSC_TRIGGER_PAGES; i++)
		ASSERT_TRUE(TRIGGERS());
}

TEST_F(requests, stray_loads_from_the_trigger_ask_for_nothing_and_break_nothing)
{
	struct memsc_trigger other = { 0, MEMSC_IOC_GRANT, MEMSC_TRIGGER_PENDING, PTR(usual()) };
	int copy = memfd_create("copy", 0);

	for (int page = 0; page < MEMSC_TRIGGER_PAGES; page++)
		memsc_load_with_argument(self->pages + page * PAGE, page % 2 ? &other : NULL);
	EXPECT_EQ(MEMSC_TRIGGER_PENDING, other.result);
	EXPECT_EQ(TRIGGER_SIZE, write(copy, self->pages, TRIGGER_SIZE));
	seed_thread(1);
	for (int i = 0; i < 100; i++) {
		for (int loads = below(40); loads--;)
			ASSERT_EQ(0, LOAD(self->pages[below(TRIGGER_SIZE)]));
		ASSERT_TRUE(TRIGGERS());
	}
}

TEST_F(requests, the_trigger_makes_no_other_request)
{
	struct memsc_trigger other = { PTR(&other), MEMSC_IOC_INFO, MEMSC_TRIGGER_PENDING, 0 };

	memsc_load_with_argument(self->pages, &other);
	EXPECT_EQ(-ENOTTY, other.result);
}

TEST_F(requests, a_head_beyond_the_credit_sends_nothing)
{
	EACH_TRIAL_AT(IPV4, 0) {
		__u64 head = done % 2 ? MEMSC_CHANNEL_BYTES + 1 : -1U;

		stream_grant(STREAM);
		CHANNEL->limit = head;
		CHANNEL->capacity = 1U << 31;
		CHANNEL->state = head << MEMSC_CHANNEL_HEAD_SHIFT | MEMSC_CHANNEL_OPEN;
		stream_announce(STREAM);
		ASSERT_EQ(0, shutdown(STREAM->fd, SHUT_WR));
		ASSERT_TRUE(stream_ends(STREAM));
	}
}

TEST_F(requests, a_send_that_is_under_way_keeps_its_channel_closed)
{
	stream_queue(STREAM, SOME);
	__sync_fetch_and_or(&CHANNEL->state, MEMSC_CHANNEL_WRITING);
	EXPECT_EQ(-EBUSY, ask(usual()));
	EXPECT_EQ(SOME, stream_write(STREAM, SOME));
	EXPECT_FALSE(stream_is_open(STREAM));
	__sync_fetch_and_and(&CHANNEL->state, ~MEMSC_CHANNEL_WRITING);
	AWAIT(sender_transmits(STREAM));
}

static void scribble(void *memory, size_t size)
{
	for (size_t i = 0; i < size / sizeof(__u64); i++)
		((volatile __u64 *)memory)[i] = random_bits() >> below(64);
}

TEST_F(requests, garbage_in_the_outbox_harms_only_the_processs_own_stream)
{
	seed_thread(1);
	RUN_CHILD({
		char *segment;

		stream_grant(STREAM);
		segment = memsc_segment_of(stream_outbox, STREAM->fd);
		/* A sender has to have met some of it. */
		for (int i = 0; i < 300 || !own_stat().deferred; i++) {
			CHANNEL->state = 0;
			stream_ask(STREAM);
			scribble(stream_outbox, 2 * PAGE);
			CHANNEL->state =
				below(2 * PAGE) << MEMSC_CHANNEL_HEAD_SHIFT | below(1 << 20);
			scribble(segment + below(MEMSC_SEGMENT_BYTES - SOME), SOME);
			stream_announce(STREAM);
			while (recv(STREAM->peer, NULL, 1 << 20, MSG_TRUNC | MSG_DONTWAIT) > 0)
				;
		}
	});
	begin_trial(IPV4, 0);
	AWAIT(sender_transmits(STREAM));
}

TEST_HARNESS_MAIN
