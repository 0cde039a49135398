// SPDX-License-Identifier: MIT
/* What the network stack sees of a packet that is not copied. Each case has a network of its own. */
#include <linux/if_tun.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#define KERNEL_ONLY
#include "udp.h"

#define TRACING "/sys/kernel/tracing/"
#define OUR_ADDRESS "192.0.2.1"
#define THEIR_ADDRESS "192.0.2.2"

static void configure(const char *name, unsigned long command, struct ifreq request)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	strcpy(request.ifr_name, name);
	MUST(ioctl(fd, command, &request));
	close(fd);
}

static void enter_network(void)
{
	MUST(unshare(CLONE_NEWNET));
	configure("lo", SIOCSIFFLAGS, (struct ifreq){ .ifr_flags = IFF_UP });
}

static struct udp at(const char *address, int port)
{
	return (struct udp){ .v4 = { AF_INET, htons(port), { inet_addr(address) }, { 0 } },
			     .size = sizeof(struct sockaddr_in) };
}

/* A device whose far end is the descriptor that this returns. */
static int make_wire(short kind)
{
	struct ifreq request = { .ifr_name = "wire", .ifr_flags = kind | IFF_NO_PI };
	int fd;

	if (access("/dev/net/tun", F_OK) && system("modprobe tun"))
		errx(1, "cannot load tun");
	fd = MUST(open("/dev/net/tun", O_RDWR));
	MUST(ioctl(fd, TUNSETIFF, &request));
	configure("wire", SIOCSIFADDR, (struct ifreq){ .ifr_addr = at(OUR_ADDRESS, 0).any });
	configure("wire", SIOCSIFNETMASK, (struct ifreq){ .ifr_addr = at("255.255.255.0", 0).any });
	configure("wire", SIOCSIFFLAGS, (struct ifreq){ .ifr_flags = IFF_UP });
	return fd;
}

struct datagram {
	struct iphdr ip;
	struct udphdr udp;
	char payload[1500];
};

static size_t from_wire(int wire, struct datagram *packet)
{
	size_t size;

	do
		size = MUST(read(wire, packet, sizeof(*packet)));
	while (packet->ip.version != 4 || packet->ip.protocol != IPPROTO_UDP);
	return size;
}

static void firewall(const char *hook, const char *rule)
{
	char command[300];

	snprintf(command, sizeof(command),
		 "nft 'flush ruleset; add table ip t; add chain ip t c { type filter hook %s "
		 "priority 0; }; add rule ip t c %s'",
		 hook, rule);
	if (system(command))
		errx(1, "failed: %s", command);
}

/* The number after @skip others on the last line of the file that contains @text. */
static long figure(const char *path, const char *text, int skip)
{
	FILE *file = fopen(path, "r");
	char line[500], *rest;
	long value = -1;

	while (fgets(line, sizeof(line), file)) {
		rest = strstr(line, text);
		for (int i = 0; rest && i <= skip; i++)
			value = strtol(rest + (i ? 0 : strlen(text)), &rest, 10);
	}
	fclose(file);
	return value;
}

static void set(const char *path, const char *text)
{
	int fd = MUST(open(path, O_WRONLY | O_APPEND));

	put(fd, text);
	close(fd);
}

TEST_F(prog, a_plain_packet_passes_no_function_that_copies)
{
	struct udp in = make_udp(AF_INET), out = make_udp(AF_INET), sink = make_udp(AF_INET);
	long before;

	MUST(connect(out.fd, &sink.any, sink.size));
	set(TRACING "kprobe_events", "p:memsc_test/copies udp_sendmsg\n");
	set(TRACING "events/memsc_test/copies/enable", "1");
	deliver(&sink, &in, "one", 3);
	deliver(&sink, &in, "two", 3);
	before = figure(TRACING "kprobe_profile", "copies", 0);
	EXPECT_EQ(2, before);
	EXPECT_EQ(3, RUN(OP(RECEIVE, in.fd), OP(SEND, out.fd, 0), OP(RECEIVE, in.fd),
			 SEND_TO(in, 0, sink)));
	EXPECT_EQ(before, figure(TRACING "kprobe_profile", "copies", 0));
	set(TRACING "events/memsc_test/copies/enable", "0");
	set(TRACING "kprobe_events", "-:memsc_test/copies\n");
	EXPECT_STREQ("one", next_text(&sink));
	EXPECT_STREQ("two", next_text(&sink));
}

TEST_F(prog, on_the_wire_it_is_what_sendto_would_have_sent)
{
	enter_network();
	struct udp in = make_udp(AF_INET), far = at(THEIR_ADDRESS, 9), out = at(OUR_ADDRESS, 7);
	struct datagram native, forwarded;
	int wire = make_wire(IFF_TUN);
	size_t size;

	out.fd = socket(AF_INET, SOCK_DGRAM, 0);
	MUST(bind(out.fd, &out.any, out.size));
	MUST(setsockopt(out.fd, SOL_IP, IP_TOS, &(int){ 0x29 }, sizeof(int)));
	MUST(setsockopt(out.fd, SOL_IP, IP_TTL, &(int){ 9 }, sizeof(int)));
	MUST(sendto(out.fd, "Payload", 7, 0, &far.any, far.size));
	size = from_wire(wire, &native);

	deliver(&in, &in, "..payload..", 11);
	EXPECT_EQ(7, RUN(OP(RECEIVE, in.fd), OP(TRIM, 0, 2, 7), OP(WRITE, 0, 0, AT("P"), 1),
			 SEND_TO(out, 0, far)));
	ASSERT_EQ(size, from_wire(wire, &forwarded));
	forwarded.ip.id = native.ip.id;
	forwarded.ip.check = native.ip.check;
	EXPECT_EQ(0, memcmp(&native, &forwarded, size));
}

TEST_F(prog, a_packet_with_a_bad_checksum_is_dropped_and_counted)
{
	enter_network();
	struct udp us = at(OUR_ADDRESS, 7), far = at(THEIR_ADDRESS, 7);
	int wire = make_wire(IFF_TUN);
	struct datagram packet;
	size_t size;

	us.fd = socket(AF_INET, SOCK_DGRAM, 0);
	MUST(bind(us.fd, &us.any, us.size));
	MUST(sendto(us.fd, DATA, 1000, 0, &far.any, far.size));
	size = from_wire(wire, &packet);
	/* Turning it round leaves both checksums right. */
	packet.ip.saddr = far.v4.sin_addr.s_addr;
	packet.ip.daddr = us.v4.sin_addr.s_addr;
	for (int good = 0; good < 2; good++) {
		packet.payload[500] ^= 1;
		MUST(write(wire, &packet, size));
	}
	EXPECT_EQ(0,
		  RUN(OP(RECEIVE, us.fd), OP(RETRY, us.fd, POLLIN), OP(READ, 0, 500, AT(DATA), 1)));
	EXPECT_EQ(0, DATA[0]);
	/* InDatagrams, then InErrors. */
	EXPECT_EQ(1, figure("/proc/self/net/snmp", "Udp:", 0));
	EXPECT_EQ(1, figure("/proc/self/net/snmp", "Udp:", 2));
}

TEST_F(prog, firewall_rules_see_the_sending_socket_and_nothing_of_the_last)
{
	enter_network();
	struct udp in = make_udp(AF_INET), marked = make_udp(AF_INET), sink = make_udp(AF_INET);

	MUST(setsockopt(marked.fd, SOL_SOCKET, SO_MARK, &(int){ 5 }, sizeof(int)));
	deliver(&marked, &in, "passes", 6);
	firewall("output", "meta mark 5 drop");
	EXPECT_EQ(6, RUN(OP(RECEIVE, in.fd), SEND_TO(in, 0, sink)));
	EXPECT_EQ(-EPERM, RUN(OP(NEW, 1), SEND_TO(marked, 0, sink)));
	firewall("postrouting", "meta skuid 0 drop");
	EXPECT_EQ(-EPERM, RUN(OP(NEW, 1), SEND_TO(in, 0, sink)));
	firewall("input", "udp length 9 drop");
	EXPECT_EQ(2, RUN(OP(NEW, 1), SEND_TO(in, 0, sink), OP(NEW, 2), SEND_TO(in, 0, sink)));
	EXPECT_STREQ("passes", next_text(&sink));
	EXPECT_EQ(2, recv(sink.fd, DATA, 9, 0));
	/* OutDatagrams. */
	EXPECT_EQ(4, figure("/proc/self/net/snmp", "Udp:", 3));
}

/* Nobody answers ARP, so packets wait in the kernel at the socket's expense. */
TEST_F(prog, a_full_socket_leaves_the_packet_with_the_program)
{
	enter_network();
	struct udp far = at(THEIR_ADDRESS, 9), out = at(OUR_ADDRESS, 7);
	int queued = 0, sent = 0;

	make_wire(IFF_TAP);
	set("/proc/sys/net/ipv4/neigh/wire/mcast_solicit", "1000");
	out.fd = socket(AF_INET, SOCK_DGRAM, 0);
	MUST(bind(out.fd, &out.any, out.size));
	MUST(setsockopt(out.fd, SOL_SOCKET, SO_SNDBUF, &(int){ 8000 }, sizeof(int)));
	while (RUN(OP(NEW, 1000), SEND_TO(out, 0, far), OP(SIZE, 0)) == -EBADF)
		ASSERT_GT(16, sent++);
	EXPECT_EQ(-EAGAIN, RESULT(1));
	EXPECT_EQ(1000, RESULT(2));
	MUST(ioctl(out.fd, SIOCOUTQ, &queued));
	EXPECT_LE(16000 - 1, queued);
}

TEST_HARNESS_MAIN
