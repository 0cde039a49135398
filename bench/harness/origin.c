// SPDX-License-Identifier: MIT
/*
 * The origin: a minimal server behind a proxy under test. A real one would take more time for a
 * request than the proxy, and so set the pace, unless it had several cores.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "placement.h"
#include "server.h"

#define EVENTS 256
#define LONGEST_REQUEST 1024
/* A flag beside the descriptor in an event's data: the connection is still due its welcome. */
#define IS_NEW (1ULL << 32)

static void watch(int epoll, int operation, int fd, uint64_t flags)
{
	struct epoll_event event = { EPOLLIN, { .u64 = fd | flags } };

	if (fd < 0 || epoll_ctl(epoll, operation, fd, &event))
		die_errno("the origin cannot take a connection");
}

static struct message reply_to(const struct dialogue *dialogue, const char *request, size_t size)
{
	for (int i = 0; i < DIALOGUE_LENGTH; i++) {
		const struct exchange *exchange = &dialogue->exchanges[i];

		if (exchange->request.size == size &&
		    !memcmp(exchange->request.bytes, request, size))
			return exchange->reply;
	}
	die("the proxy has passed on a request that nobody made: '%.*s'", (int)size, request);
}

static __attribute__((noreturn)) void serve(int listener, const struct dialogue *dialogue,
					    struct message welcome)
{
	struct epoll_event events[EVENTS];
	int epoll = epoll_create1(0);

	watch(epoll, EPOLL_CTL_ADD, listener, 0);
	for (;;) {
		int ready = epoll_wait(epoll, events, EVENTS, -1);

		for (int i = 0; i < ready; i++) {
			int fd = (int)events[i].data.u64;
			char request[LONGEST_REQUEST];
			ssize_t size;

			if (fd == listener) {
				watch(epoll, EPOLL_CTL_ADD, accept(listener, NULL, NULL),
				      welcome.size ? IS_NEW : 0);
				continue;
			}
			size = recv(fd, request, sizeof(request), 0);
			if (size <= 0) {
				close(fd);
			} else if (events[i].data.u64 & IS_NEW) {
				watch(epoll, EPOLL_CTL_MOD, fd, 0);
				message_send(fd, welcome);
			} else {
				message_send(fd, reply_to(dialogue, request, size));
			}
		}
	}
}

/* Adds a listener on a shared port, which the first one chooses. The kernel spreads connections. */
static int listen_at(struct sockaddr_in *address)
{
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(*address);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){ 1 }, sizeof(int)) ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, (struct sockaddr *)address, size) || listen(fd, SOMAXCONN) ||
	    getsockname(fd, (struct sockaddr *)address, &size))
		die_errno("the origin cannot listen on the loopback address");
	return fd;
}

const char *origin_start(const struct dialogue *dialogue, struct message welcome)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };

	for (int i = 0; i < placement.client_count; i++) {
		int listener = listen_at(&address);

		if (!bench_fork()) {
			bench_pin(placement.clients[i]);
			serve(listener, dialogue, welcome);
		}
		close(listener);
	}
	return format("%d", ntohs(address.sin_port));
}
