/* SPDX-License-Identifier: MIT */
#ifndef PROG_UDP_H
#define PROG_UDP_H

#include "fixture.h"

struct udp {
	int fd;
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
	socklen_t size;
};

/* A socket on the loopback address. */
static inline struct udp make_udp(int family)
{
	struct udp udp = { .fd = MUST(socket(family, SOCK_DGRAM, 0)), .size = sizeof(udp.v6) };

	udp.any.sa_family = family;
	if (family == AF_INET)
		udp.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	else
		udp.v6.sin6_addr = in6addr_loopback;
	MUST(bind(udp.fd, &udp.any, udp.size));
	MUST(getsockname(udp.fd, &udp.any, &udp.size));
	return udp;
}

/* Returns once the packet has arrived. */
static inline void deliver(const struct udp *from, const struct udp *to, const void *data,
			   size_t size)
{
	MUST(sendto(from->fd, data, size, 0, &to->any, to->size));
	is_readable(to->fd, -1);
}

/* The next packet, as a string. */
static inline const char *next_text(const struct udp *udp)
{
	static char text[100];

	text[MUST(recv(udp->fd, text, sizeof(text) - 1, 0))] = 0;
	return text;
}

#define SEND_TO(from, packet, to) OP(SEND, (from).fd, packet, AT(&(to).any), (to).size)

#endif
