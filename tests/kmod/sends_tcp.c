// SPDX-License-Identifier: MIT
/* What a connection goes through while it has a channel: errors, full buffers and changes of kind. */
#include <linux/sockios.h>
#include <linux/tls.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>

#include "sends.h"

#define SMALL_WINDOW 8192

SENDS_FIXTURE(tcp)

static volatile int broken_pipes;

static void count_broken_pipe(int signal)
{
	broken_pipes += signal == SIGPIPE;
}

static void reset(void)
{
	REQUIRE(!setsockopt(STREAM->peer, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			    sizeof(struct linger)));
	close(STREAM->peer);
	REQUIRE(events_of(STREAM->fd, 0, -1) & POLLERR);
}

/* Has the queued bytes taken by a sender, or by a call of this thread's that reports no error. */
static void have_them_taken(bool by_sender)
{
	if (by_sender)
		stream_announce(STREAM);
	else
		get_option(STREAM->fd, SOL_TCP, TCP_NODELAY);
	AWAIT(!stream_queued(STREAM));
}

static int error_of_write(void)
{
	return write(STREAM->fd, "x", 1) < 0 ? errno : 0;
}

TEST_F(tcp, a_reset_closes_the_channel_and_its_error_is_left_for_the_program)
{
	signal(SIGPIPE, count_broken_pipe);
	EACH_TRIAL() {
		broken_pipes = 0;
		stream_queue(STREAM, SOME);
		reset();
		have_them_taken(done % 2);
		EXPECT_EQ(MEMSC_PUT_CLOSED, stream_put(STREAM, 1));
		EXPECT_EQ(MEMSC_BOUNCE_FILE, stream_ask(STREAM));
		EXPECT_EQ(ECONNRESET, error_of_write());
		EXPECT_EQ(0, broken_pipes);
		EXPECT_EQ(EPIPE, error_of_write());
		EXPECT_EQ(1, broken_pipes);
	}
}

TEST_F(tcp, whoever_has_seen_the_error_cannot_defer_another_send)
{
	EACH_TRIAL() {
		stream_grant(STREAM);
		reset();
		EXPECT_EQ(ECONNRESET, get_option(STREAM->fd, SOL_SOCKET, SO_ERROR));
		EXPECT_EQ(MEMSC_PUT_CLOSED, stream_put(STREAM, 1));
	}
}

TEST_F(tcp, a_send_to_a_peer_that_has_gone_breaks_the_pipe_for_the_next)
{
	signal(SIGPIPE, count_broken_pipe);
	EACH_TRIAL() {
		broken_pipes = 0;
		close(STREAM->peer);
		REQUIRE(events_of(STREAM->fd, POLLRDHUP, -1));
		stream_queue(STREAM, SOME);
		have_them_taken(done % 2);
		ASSERT_TRUE(events_of(STREAM->fd, 0, -1) & POLLERR);
		EXPECT_EQ(0, broken_pipes);
		EXPECT_EQ(EPIPE, error_of_write());
		EXPECT_EQ(1, broken_pipes);
	}
}

static uint32_t next_sequence_number(int fd)
{
	uint32_t number;

	REQUIRE(!set_option(fd, SOL_TCP, TCP_REPAIR, TCP_REPAIR_ON) &&
		!set_option(fd, SOL_TCP, TCP_REPAIR_QUEUE, TCP_SEND_QUEUE));
	number = get_option(fd, SOL_TCP, TCP_QUEUE_SEQ);
	REQUIRE(!set_option(fd, SOL_TCP, TCP_REPAIR, TCP_REPAIR_OFF_NO_WP));
	return number;
}

/* What a router says about a segment that it could not deliver. */
struct unreachable {
	struct icmphdr icmp;
	struct iphdr ip;
	uint16_t from, to;
	uint32_t sequence;
};

static struct unreachable report_on_next_segment(int fd, struct sockaddr_in *own)
{
	struct unreachable report = { .icmp = { ICMP_DEST_UNREACH, ICMP_HOST_UNREACH } };
	uint16_t words[sizeof(report) / 2];
	struct sockaddr_in peer;
	uint32_t sum = 0;

	REQUIRE(!getsockname(fd, (void *)own, &(socklen_t){ sizeof(*own) }) &&
		!getpeername(fd, (void *)&peer, &(socklen_t){ sizeof(peer) }));
	report.ip = (struct iphdr){ .version = 4,
				    .ihl = 5,
				    .protocol = IPPROTO_TCP,
				    .saddr = own->sin_addr.s_addr,
				    .daddr = peer.sin_addr.s_addr };
	report.from = own->sin_port;
	report.to = peer.sin_port;
	report.sequence = htonl(next_sequence_number(fd));
	memcpy(words, &report, sizeof(report));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += words[i];
	report.icmp.checksum = ~(sum % 0xffff);
	return report;
}

/* With IP_RECVERR such an error fails one call, and the connection goes on. */
TEST(an_error_that_passes_loses_no_byte)
{
	int router = socket(AF_INET, SOCK_RAW, IPPROTO_ICMP);
	struct sockaddr_in own;

	begin_sends();
	EACH_TRIAL_AT(IPV4, 0) {
		struct unreachable report = report_on_next_segment(STREAM->fd, &own);

		REQUIRE(!set_option(STREAM->fd, SOL_IP, IP_RECVERR, 1));
		stream_queue(STREAM, SOME);
		REQUIRE(sendto(router, &report, sizeof(report), 0, (void *)&own, sizeof(own)) > 0);
		trial->late = !(events_of(STREAM->fd, 0, 0) & POLLERR);
		if (trial->late)
			continue;
		have_them_taken(done % 2);
		EXPECT_EQ(-EHOSTUNREACH, stream_write(STREAM, SOME));
		EXPECT_EQ(SOME, stream_write(STREAM, SOME));
		ASSERT_TRUE(stream_arrives(STREAM));
	}
}

TEST_F(tcp, a_slow_reader_stops_the_writer_and_misses_nothing)
{
	int room, unsent;

	begin_trial(variant->address, SMALL_WINDOW);
	REQUIRE(!set_option(STREAM->fd, SOL_SOCKET, SO_SNDBUF, MEMSC_CHANNEL_BYTES));
	room = get_option(STREAM->fd, SOL_SOCKET, SO_SNDBUF);
	fcntl(STREAM->fd, F_SETFL, O_NONBLOCK);
	for (int round = 0; round < TRIALS; round++) {
		long result;

		stream_queue(STREAM, SOME);
		do
			result = stream_send(STREAM, 1000);
		while (result > 0);
		ASSERT_EQ(-EAGAIN, result);
		ASSERT_EQ(0, ioctl(STREAM->fd, SIOCOUTQ, &unsent));
		EXPECT_GE(room + MEMSC_CHANNEL_BYTES, unsent);
		EXPECT_TRUE(!stream_is_open(STREAM) || events_of(STREAM->fd, POLLOUT, 0));
		ASSERT_TRUE(stream_arrives(STREAM));
		EXPECT_EQ(POLLOUT, events_of(STREAM->fd, POLLOUT, -1));
	}
}

/* The peer reads nothing meanwhile, and its window is smaller than the channel. */
static void require_taken_past_the_limit(bool by_sender)
{
	have_them_taken(by_sender);
	AWAIT(!stream_is_open(STREAM));
	REQUIRE(!events_of(STREAM->fd, POLLOUT, 0) && stream_arrives(STREAM));
}

TEST_F(tcp, a_send_buffer_that_shrinks_still_takes_the_bytes_and_keeps_its_size)
{
	EACH_TRIAL_AT(variant->address, SMALL_WINDOW) {
		int size;

		REQUIRE(!set_option(STREAM->peer, SOL_SOCKET, SO_SNDBUF, 1) &&
			!set_option(STREAM->fd, SOL_SOCKET, SO_SNDBUF, 4 * MEMSC_CHANNEL_BYTES));
		size = get_option(STREAM->peer, SOL_SOCKET, SO_SNDBUF);
		stream_queue(STREAM, MEMSC_CHANNEL_BYTES);
		REQUIRE(!set_option(STREAM->fd, SOL_SOCKET, SO_SNDBUF, 1));
		trial->late = !stream_queued(STREAM);
		require_taken_past_the_limit(done % 2);
		EXPECT_EQ(size, get_option(STREAM->fd, SOL_SOCKET, SO_SNDBUF));
	}
}

TEST_F(tcp, a_limit_on_unsent_bytes_loses_none_and_keeps_its_value)
{
	EACH_TRIAL_AT(variant->address, SMALL_WINDOW) {
		REQUIRE(!set_option(STREAM->fd, SOL_SOCKET, SO_SNDBUF, 4 * MEMSC_CHANNEL_BYTES) &&
			!set_option(STREAM->fd, SOL_TCP, TCP_NOTSENT_LOWAT, SOME));
		stream_queue(STREAM, MEMSC_CHANNEL_BYTES);
		require_taken_past_the_limit(done % 2);
		EXPECT_EQ(SOME, get_option(STREAM->fd, SOL_TCP, TCP_NOTSENT_LOWAT));
	}
}

static unsigned int retransmissions(void)
{
	struct tcp_info info;

	REQUIRE(!getsockopt(STREAM->fd, SOL_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }));
	return info.tcpi_total_retrans;
}

TEST_F(tcp, lost_packets_are_sent_again)
{
	const char *family = strchr(variant->address, ':') ? "ip6" : "ip";
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	char command[200];

	REQUIRE(!unshare(CLONE_NEWNET) &&
		!ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &loopback));
	CONNECT();
	snprintf(command, sizeof(command),
		 "nft 'table %s t { chain c { type filter hook input priority 0; "
		 "meta length > 100 meta random & 7 == 0 drop; }; }'",
		 family);
	REQUIRE(!system(command));
	do {
		for (int i = 0; i < 32; i++) {
			stream_queue(STREAM, SOME);
			have_them_taken(true);
		}
		ASSERT_TRUE(stream_arrives(STREAM));
	} while (retransmissions() < 3);
}

static void start_tls(int fd, int direction)
{
	const struct tls12_crypto_info_aes_gcm_128 keys = {
		.info = { TLS_1_2_VERSION, TLS_CIPHER_AES_GCM_128 },
	};

	REQUIRE(!setsockopt(fd, SOL_TCP, TCP_ULP, "tls", sizeof("tls")) &&
		!setsockopt(fd, SOL_TLS, direction, &keys, sizeof(keys)));
}

/* Sends SOME bytes under kTLS, after @plain that have not been read. */
static void require_tls_after(size_t plain)
{
	char bytes[SOME];

	start_tls(STREAM->fd, TLS_TX);
	REQUIRE(stream_write(STREAM, SOME) == SOME);
	if (plain)
		REQUIRE(recv(STREAM->peer, bytes, plain, MSG_WAITALL) == (ssize_t)plain &&
			!memcmp(bytes, stream_next(&(struct stream){ 0 }, plain), plain));
	STREAM->received = plain;
	start_tls(STREAM->peer, TLS_RX);
	REQUIRE(stream_arrives(STREAM));
}

/* The kernel copies the first kTLS socket's operations for all later ones. Many modules are loaded. */
TEST_F_TIMEOUT(tcp, ktls_starts_after_the_queued_bytes_and_keeps_nothing_of_the_module, 100)
{
	EACH_TRIAL() {
		int other = done % 2 ? -1 : dup(STREAM->fd);

		stream_queue(STREAM, SOME);
		require_tls_after(SOME);
		EXPECT_EQ(MEMSC_PUT_CLOSED, stream_put(STREAM, 1));
		EXPECT_EQ(MEMSC_BOUNCE_FILE, stream_ask(STREAM));
		close(other);
	}
	stream_unmap_outbox();
	close(stream_device);
	AWAIT(module_is_unused());
	ASSERT_EQ(0, syscall(SYS_delete_module, "memsc", O_NONBLOCK));
	CONNECT();
	require_tls_after(0);
	ASSERT_EQ(0, system("memsc-load"));
}

static int become_ipv4(void)
{
	return set_option(STREAM->fd, SOL_IPV6, IPV6_ADDRFORM, AF_INET) ? errno : 0;
}

/* Later kernels have dropped the option. */
TEST(a_socket_becomes_one_of_ipv4_if_it_would_without_a_channel)
{
	int native;

	begin_sends();
	begin_trial("::ffff:" IPV4, 0);
	native = become_ipv4();
	EACH_TRIAL_AT("::ffff:" IPV4, 0) {
		stream_queue(STREAM, SOME);
		ASSERT_EQ(native, become_ipv4());
		EXPECT_EQ(native ? AF_INET6 : AF_INET,
			  get_option(STREAM->fd, SOL_SOCKET, SO_DOMAIN));
		EXPECT_EQ(MEMSC_PUT_CLOSED, stream_put(STREAM, 1));
		EXPECT_EQ(SOME, stream_send(STREAM, SOME));
		close(STREAM->fd);
		ASSERT_TRUE(stream_ends(STREAM));
	}
}

/*
 * Has the stream's socket listen, and a socket that it accepts defer. Returns listen()'s error: later
 * kernels refuse a socket that has been connected.
 */
static int listen_and_accept(void)
{
	struct sockaddr_storage name;
	socklen_t length = sizeof(name);
	struct stream accepted = { 0 };

	if (listen(STREAM->fd, 1))
		return errno;
	REQUIRE(!getsockname(STREAM->fd, (void *)&name, &length));
	accepted.peer = socket(name.ss_family, SOCK_STREAM, 0);
	REQUIRE(!connect(accepted.peer, (void *)&name, length));
	accepted.fd = accept(STREAM->fd, NULL, NULL);
	REQUIRE(stream_write(&accepted, SOME) == SOME);
	AWAIT(sender_transmits(&accepted));
	stream_close(&accepted);
	return 0;
}

static void disconnect(void)
{
	REQUIRE(!connect(STREAM->fd, &(struct sockaddr){ AF_UNSPEC, "" }, sizeof(struct sockaddr)));
}

TEST_F(tcp, a_socket_disconnects_after_its_bytes_and_listens_as_any_other)
{
	int native;

	CONNECT();
	disconnect();
	native = listen_and_accept();
	EACH_TRIAL() {
		stream_queue(STREAM, SOME);
		disconnect();
		EXPECT_EQ(MEMSC_PUT_CLOSED, stream_put(STREAM, 1));
		ASSERT_TRUE(stream_arrives(STREAM));
		EXPECT_EQ(native, listen_and_accept());
	}
}

/* That dissolves a connection too, if its connect() has never been seen to end. */
static int listen_after_failed_fast_open(const char *address, bool defer)
{
	struct sockaddr_storage name;
	socklen_t length = sizeof(name);
	int listener;

	begin_trial(address, 0);
	REQUIRE(!getsockname(STREAM->peer, (void *)&name, &length));
	stream_close(STREAM);
	listener = socket(name.ss_family, SOCK_STREAM, 0);
	STREAM->fd = socket(name.ss_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
	REQUIRE(!bind(listener, (void *)&name, length) && !listen(listener, 1));
	REQUIRE(connect(STREAM->fd, (void *)&name, length) && errno == EINPROGRESS);
	STREAM->peer = accept(listener, NULL, NULL);
	fcntl(STREAM->fd, F_SETFL, 0);
	AWAIT(!defer || sender_transmits(STREAM));
	reset();
	REQUIRE(sendto(STREAM->fd, "x", 1, MSG_FASTOPEN | MSG_NOSIGNAL, (void *)&name, length) < 0);
	return listen_and_accept();
}

TEST_F(tcp, after_a_failed_fast_open_a_socket_listens_as_any_other)
{
	int native = listen_after_failed_fast_open(variant->address, false);

	EXPECT_EQ(native, listen_after_failed_fast_open(variant->address, true));
}

TEST_F(tcp, a_connected_socket_neither_accepts_nor_listens)
{
	CONNECT();
	stream_queue(STREAM, SOME);
	EXPECT_EQ(-1, accept(STREAM->fd, NULL, NULL));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(-1, listen(STREAM->fd, 1));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(SOME, stream_send(STREAM, SOME));
	EXPECT_TRUE(stream_arrives(STREAM));
}

TEST_HARNESS_MAIN
