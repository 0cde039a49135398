// SPDX-License-Identifier: MIT
/* A program's UDP packets. Their numbers count up from 0. */
#include <netinet/udp.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "udp.h"

static const int families[] = { AF_INET, AF_INET6 };

TEST_F(prog, a_packet_is_received_changed_trimmed_and_sent_back)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		struct udp server = make_udp(families[i]), client = make_udp(families[i]), peer;

		deliver(&client, &server, "<<hello>>", 9);
		EXPECT_EQ(5, RUN(OP(RECEIVE, server.fd, AT(&peer.any)), OP(SIZE, 0),
				 OP(READ, 0, 2, AT(DATA), 4), OP(WRITE, 0, 2, AT("J"), 1),
				 OP(TRIM, 0, 2, 5),
				 OP(SEND, server.fd, 0, AT(&peer.any), client.size)));
		EXPECT_EQ(9, RESULT(1));
		EXPECT_STREQ("hell", DATA);
		EXPECT_EQ(0, memcmp(&peer.any, &client.any, client.size));
		EXPECT_EQ(5, recvfrom(client.fd, DATA + 9, 9, 0, &peer.any, &server.size));
		EXPECT_STREQ("Jello", DATA + 9);
		EXPECT_EQ(0, memcmp(&peer.any, &server.any, server.size));
	}
}

TEST_F(prog, packets_of_every_size_are_forwarded_whole)
{
	static char sent[65507], got[sizeof(sent) + 1];
	const long sizes[] = { 0, 1, 1000, 1473, 9000, 40000, sizeof(sent) };
	struct udp in = make_udp(AF_INET), out = make_udp(AF_INET), sink = make_udp(AF_INET);

	MUST(connect(out.fd, &sink.any, sink.size));
	for (size_t i = 0; i < sizeof(sent); i++)
		sent[i] = (char)(i % 251);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		deliver(&sink, &in, sent, sizes[i]);
		EXPECT_EQ(sizes[i], RUN(OP(RECEIVE, in.fd), OP(SEND, out.fd, 0)));
		EXPECT_EQ(sizes[i], recv(sink.fd, got, sizeof(got), 0));
		EXPECT_EQ(0, memcmp(sent, got, sizes[i]));
	}
	deliver(&sink, &in, sent, 40000);
	EXPECT_EQ(99, RUN(OP(RECEIVE, in.fd), OP(TRIM, 0, 30000, 99), OP(SEND, out.fd, 0)));
	EXPECT_EQ(99, recv(sink.fd, got, sizeof(got), 0));
	EXPECT_EQ(0, memcmp(sent + 30000, got, 99));
}

TEST_F(prog, the_very_end_of_the_largest_packet_is_sent_whole)
{
	struct udp out = make_udp(AF_INET), sink = make_udp(AF_INET);
	const long at = MEMSC_PROG_MAX_PACKET - 3;

	EXPECT_EQ(3, RUN(OP(NEW, at + 3), OP(WRITE, 0, at, AT("end"), 3), OP(TRIM, 0, at, 3),
			 SEND_TO(out, 0, sink)));
	EXPECT_STREQ("end", next_text(&sink));
}

TEST_F(prog, a_packet_grows_by_zeros)
{
	struct udp in = make_udp(AF_INET);
	const long sizes[] = { 3, 20, 5000, 60000 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		memset(DATA, 'x', sizeof(DATA));
		deliver(&in, &in, DATA, i % 2 ? 9000 : 100);
		EXPECT_EQ(sizes[i],
			  RUN(OP(RECEIVE, in.fd), OP(TRIM, 0, 90, 5), OP(RESIZE, 0, 2),
			      OP(RESIZE, 0, sizes[i]), OP(RESIZE, 0, 65536), SEND_TO(in, 0, in)));
		EXPECT_EQ(-EMSGSIZE, RESULT(4));
		EXPECT_EQ(sizes[i], recv(in.fd, DATA, sizeof(DATA), 0));
		EXPECT_EQ(2UL, strlen(DATA));
		EXPECT_EQ(NULL, memchr(DATA + 2, 'x', sizes[i] - 2));
	}
}

TEST_F(prog, a_new_packet_is_zeroed_and_an_unbound_socket_can_send_it)
{
	struct udp unbound = { .fd = socket(AF_INET, SOCK_DGRAM, 0) }, sink = make_udp(AF_INET);

	memset(DATA, 'x', 100);
	EXPECT_EQ(4, RUN(OP(NEW, 100), OP(WRITE, 0, 0, AT(DATA), 100), OP(FREE, 0), OP(NEW, 4),
			 OP(WRITE, 0, 1, AT("a"), 1), SEND_TO(unbound, 0, sink)));
	EXPECT_EQ(4, recv(sink.fd, DATA, 100, 0));
	EXPECT_EQ(0, memcmp(DATA, "\0a\0\0", 4));
}

TEST_F(prog, a_socket_for_both_families_names_an_ipv4_sender)
{
	struct udp server = { .fd = socket(AF_INET6, SOCK_DGRAM, 0), .size = sizeof(server.v6) };
	struct udp client = make_udp(AF_INET), as_v4 = client, peer;

	server.any.sa_family = AF_INET6;
	MUST(bind(server.fd, &server.any, server.size));
	MUST(getsockname(server.fd, &server.any, &server.size));
	as_v4.fd = server.fd;
	as_v4.v4.sin_port = server.v6.sin6_port;
	deliver(&client, &as_v4, "four", 4);
	EXPECT_EQ(4, RUN(OP(RECEIVE, server.fd, AT(&peer.any)),
			 OP(SEND, server.fd, 0, AT(&peer.any), server.size)));
	EXPECT_TRUE(IN6_IS_ADDR_V4MAPPED(&peer.v6.sin6_addr));
	EXPECT_STREQ("four", next_text(&client));
}

TEST_F(prog, bad_numbers_ranges_and_sockets_are_refused)
{
	struct udp udp = make_udp(AF_INET);

	RUN(OP(NEW, 10), OP(SIZE, 1), OP(FREE, -1), OP(READ, 64), OP(READ, 0, 5, AT(DATA), 6),
	    OP(WRITE, 0, -1, AT(DATA), 1), OP(TRIM, 0, 11, 0), OP(READ, 0, 0, 16, 1),
	    OP(WRITE, 0, 0, 16, 1), OP(NEW, 65536), OP(RECEIVE, udp.fd), OP(RECEIVE, self->pipe.in),
	    OP(RECEIVE, make_sockets().in), OP(SEND, udp.fd, 0), OP(FREE, 0));
	const long expected[] = { 0,	   -EBADF,    -EBADF,	   -EBADF,	  -ERANGE,
				  -ERANGE, -ERANGE,   -EFAULT,	   -EFAULT,	  -EMSGSIZE,
				  -EAGAIN, -ENOTSOCK, -EPROTOTYPE, -EDESTADDRREQ, -EBADF };

	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		EXPECT_EQ(expected[i], RESULT(i));
}

TEST_F(prog, packets_end_with_their_pass_and_have_a_budget)
{
	EXPECT_EQ(MEMSC_PROG_MAX_PACKETS - 1, RUN(times(MEMSC_PROG_MAX_PACKETS, OP(NEW, 1000))));
	EXPECT_EQ(-EBADF, RUN(OP(SIZE, 0)));
	EXPECT_EQ(-ENOMEM, RUN(times(MEMSC_PROG_MAX_PACKETS + 1, OP(NEW, 1000)), TELL));
	EXPECT_EQ(0, bytes_in(self->pipe.in));
	EXPECT_EQ(0, RUN(OP(NEW, 1)));
}

TEST_F(prog, a_sockets_options_and_errors_apply)
{
	struct udp out = make_udp(AF_INET), sink = make_udp(AF_INET), everyone = sink;

	everyone.v4.sin_addr.s_addr = inet_addr("127.255.255.255");
	EXPECT_EQ(-EACCES, RUN(OP(NEW, 1), SEND_TO(out, 0, everyone)));

	MUST(setsockopt(out.fd, SOL_UDP, UDP_CORK, &(int){ 1 }, sizeof(int)));
	EXPECT_EQ(2, RUN(OP(NEW, 1), SEND_TO(out, 0, sink), OP(NEW, 2), SEND_TO(out, 0, sink)));
	MUST(setsockopt(out.fd, SOL_UDP, UDP_CORK, &(int){ 0 }, sizeof(int)));
	EXPECT_EQ(3, recv(sink.fd, DATA, 9, 0));

	MUST(connect(out.fd, &sink.any, sink.size));
	close(sink.fd);
	EXPECT_EQ(1, RUN(OP(NEW, 1), OP(SEND, out.fd, 0)));
	is_readable(out.fd, -1);
	EXPECT_EQ(-ECONNREFUSED, RUN(OP(NEW, 1), OP(SEND, out.fd, 0)));
}

TEST_F(prog, receiving_moves_the_sockets_peek_offset_back)
{
	struct udp from = make_udp(AF_INET), in = make_udp(AF_INET);
	char second[4] = "";

	deliver(&from, &in, "one", 3);
	deliver(&from, &in, "two", 3);
	MUST(setsockopt(in.fd, SOL_SOCKET, SO_PEEK_OFF, &(int){ 4 }, sizeof(int)));
	EXPECT_EQ(0, RUN(OP(RECEIVE, in.fd)));
	EXPECT_EQ(2, recv(in.fd, second, 3, MSG_PEEK));
	EXPECT_STREQ("wo", second);
}

/* On the loopback device, the packet holds the file's own page. */
TEST_F(prog, changing_a_packet_leaves_the_senders_file_alone)
{
	struct udp in = make_udp(AF_INET), sender = make_udp(AF_INET);
	int file = MUST(memfd_create("file", 0));

	put(file, "original");
	MUST(connect(sender.fd, &in.any, in.size));
	ASSERT_EQ(8, sendfile(sender.fd, file, &(off_t){ 0 }, 8));
	is_readable(in.fd, -1);
	EXPECT_EQ(8,
		  RUN(OP(RECEIVE, in.fd), OP(WRITE, 0, 0, AT("mar"), 3), SEND_TO(in, 0, sender)));
	EXPECT_STREQ("marginal", next_text(&sender));
	EXPECT_EQ(8, pread(file, DATA, 8, 0));
	EXPECT_STREQ("original", DATA);
}

TEST_HARNESS_MAIN
