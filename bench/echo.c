// SPDX-License-Identifier: MIT
/*
 * The variants are servers. Their client is one process that sends a message on every connection
 * and then reads every reply, with plain traps. The scheduler places both.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "batch.h"
#include "uring.h"

#define CONNECTIONS (machine.quick ? 16 : MAX_CONNECTIONS)
#define MAX_CONNECTIONS 256
#define ROUNDS (machine.quick ? 4 : 24)
#define WARM_UP_ROUNDS 2
#define MESSAGE 64L

static int sockets[MAX_CONNECTIONS];
static char buffers[MAX_CONNECTIONS][MESSAGE];
static long echoed;
static pid_t client;

static int without_delay(int fd)
{
	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)))
		die_errno("cannot make a TCP socket");
	return fd;
}

static void run_client(const struct sockaddr_in *address)
{
	char reply[MESSAGE];

	for (int i = 0; i < CONNECTIONS; i++) {
		sockets[i] = without_delay(socket(AF_INET, SOCK_STREAM, 0));
		if (connect(sockets[i], (const struct sockaddr *)address, sizeof(*address)))
			die_errno("cannot connect");
	}
	for (int round = 0; round < WARM_UP_ROUNDS + ROUNDS; round++) {
		for (int i = 0; i < CONNECTIONS; i++) {
			memset(buffers[i], round + i, MESSAGE);
			bench_expect("send", send(sockets[i], buffers[i], MESSAGE, 0), MESSAGE);
		}
		for (int i = 0; i < CONNECTIONS; i++) {
			bench_expect("recv", recv(sockets[i], reply, MESSAGE, MSG_WAITALL),
				     MESSAGE);
			bench_expect("comparing the echo", memcmp(reply, buffers[i], MESSAGE), 0);
		}
	}
	_exit(0);
}

static void connect_client(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = without_delay(socket(AF_INET, SOCK_STREAM, 0));
	socklen_t size = sizeof(address);

	if (bind(listener, (struct sockaddr *)&address, size) ||
	    listen(listener, MAX_CONNECTIONS) ||
	    getsockname(listener, (struct sockaddr *)&address, &size))
		die_errno("cannot listen on the loopback address");
	client = bench_fork();
	if (!client)
		run_client(&address);
	for (int i = 0; i < CONNECTIONS; i++)
		sockets[i] = without_delay(accept(listener, NULL, NULL));
	close(listener);
	echoed = 0;
}

static bool serving(void)
{
	return echoed < (long)(WARM_UP_ROUNDS + ROUNDS) * CONNECTIONS;
}

/* Takes the result of sending a reply. */
static void count_echo(struct trial *trial, long sent)
{
	bench_expect("an echo", sent, MESSAGE);
	if (++echoed == (long)WARM_UP_ROUNDS * CONNECTIONS)
		trial_start(trial);
	else if (!serving())
		trial_stop(trial, (long)ROUNDS * CONNECTIONS);
}

static void disconnect_client(void)
{
	bench_reap(client, "the client");
	for (int i = 0; i < CONNECTIONS; i++)
		close(sockets[i]);
}

static void run_epoll(struct trial *trial, const struct variant *variant)
{
	struct epoll_event events[MAX_CONNECTIONS];
	int epoll = epoll_create1(0);

	connect_client();
	for (int i = 0; i < CONNECTIONS; i++) {
		events[0] = (struct epoll_event){ EPOLLIN, { .u32 = i } };
		if (epoll_ctl(epoll, EPOLL_CTL_ADD, sockets[i], events))
			die_errno("epoll_ctl");
	}
	while (serving()) {
		int count = epoll_wait(epoll, events, MAX_CONNECTIONS, -1);

		for (int event = 0; event < count; event++) {
			unsigned int i = events[event].data.u32;
			long size = recv(sockets[i], buffers[i], MESSAGE, 0);

			if (size)
				count_echo(trial, send(sockets[i], buffers[i], size, 0));
		}
	}
	disconnect_client();
}

static void post_echo(long i)
{
	const struct memsc_step steps[] = {
		{ SYS_recvfrom, 0, { sockets[i], (long)buffers[i], MESSAGE } },
		{ SYS_sendto,
		  MEMSC_STEP_REF(2),
		  { sockets[i], (long)buffers[i], 0, MSG_NOSIGNAL } },
	};
	memsc_idx chain = memsc_set_user(memsc_add_chain(steps, 2, MEMSC_FOREVER), i);

	if (chain < 0)
		die("cannot post a chain: %s", strerror((int)-chain));
}

static void run_ring(struct trial *trial, const struct variant *variant)
{
	struct memsc_completion done[MAX_CONNECTIONS];

	bench_expect("memsc_reserve", memsc_reserve(2 * MAX_CONNECTIONS), 0);
	connect_client();
	for (int i = 0; i < CONNECTIONS; i++)
		post_echo(i);
	while (serving()) {
		int count = memsc_reap(done, MAX_CONNECTIONS, MEMSC_FOREVER);

		if (count <= 0)
			die("the client has hung up");
		for (int i = 0; i < count; i++) {
			if (!done[i].result)
				continue;
			count_echo(trial, done[i].result);
			post_echo((long)done[i].user);
		}
	}
	memsc_unregister();
	disconnect_client();
}

/* A request's user value is twice its connection, plus 1 for a send. */
static void queue(struct io_uring *ring, unsigned int i, int size_to_send)
{
	struct io_uring_sqe *request = uring_request(ring);

	if (size_to_send)
		io_uring_prep_send(request, (int)i, buffers[i], size_to_send, 0);
	else
		io_uring_prep_recv(request, (int)i, buffers[i], MESSAGE, 0);
	io_uring_sqe_set_flags(request, IOSQE_FIXED_FILE);
	io_uring_sqe_set_data64(request, 2 * i + !!size_to_send);
}

static void time_uring(struct trial *trial, struct io_uring *ring)
{
	connect_client();
	bench_expect("io_uring_register_files", io_uring_register_files(ring, sockets, CONNECTIONS),
		     0);
	for (int i = 0; i < CONNECTIONS; i++)
		queue(ring, i, 0);
	while (serving()) {
		struct io_uring_cqe *completion;
		unsigned int head, seen = 0;

		uring_await(ring, 1);
		io_uring_for_each_cqe(ring, head, completion) {
			bool sent = completion->user_data % 2;

			if (sent)
				count_echo(trial, completion->res);
			else if (completion->res < 0)
				die("io_uring's recv: %s", strerror(-completion->res));
			if (completion->res)
				queue(ring, completion->user_data / 2, sent ? 0 : completion->res);
			seen++;
		}
		io_uring_cq_advance(ring, seen);
	}
	disconnect_client();
}

static void run_uring(struct trial *trial, const struct variant *variant)
{
	uring_each_mode(trial, 2 * MAX_CONNECTIONS, time_uring);
}

BENCHMARK(echo_benchmark) = {
	.name = "echo",
	.summary = "TCP echo, 256 connections, 64-byte messages",
	.operation = "message",
	.order = 220,
	.variants = {
		{ "epoll", run_epoll, VARIANT_UNPINNED | VARIANT_NATIVE },
		{ "memsc", run_ring, VARIANT_UNPINNED | VARIANT_RING },
		{ "io_uring", run_uring, VARIANT_UNPINNED },
	},
	.rows = {
		{ "memsc", "epoll" },
		{ "memsc", "io_uring" },
	},
};
