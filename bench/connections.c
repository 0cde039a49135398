// SPDX-License-Identifier: MIT
/*
 * The server gives each connection a thread. Its client is one epoll loop, with plain traps, that
 * keeps one message under way on every connection.
 */
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "service.h"

#define MAX_CONNECTIONS 256
#define CONNECTIONS (machine.quick ? 16 : MAX_CONNECTIONS)
#define MESSAGE_WORDS 8
#define TIMED_MESSAGES 4

static struct connection {
	int fd;
	long sent;
	int64_t began;
	long message[MESSAGE_WORDS];
} connections[MAX_CONNECTIONS];

static void send_next(struct connection *connection)
{
	long index = connection - connections, serial = connection->sent++;

	for (int i = 0; i < MESSAGE_WORDS; i++)
		connection->message[i] = (serial * MAX_CONNECTIONS + index) * MESSAGE_WORDS + i;
	connection->began = scoreboard_begin(index + serial, TIMED_MESSAGES);
	bench_expect("send",
		     send(connection->fd, connection->message, sizeof(connection->message), 0),
		     sizeof(connection->message));
}

static void receive(struct scoreboard *board, struct connection *connection)
{
	long echo[MESSAGE_WORDS];

	bench_expect("recv", recv(connection->fd, echo, sizeof(echo), MSG_WAITALL), sizeof(echo));
	scoreboard_end(board, connection->began);
	if (memcmp(echo, connection->message, sizeof(echo)) != 0)
		die("an echo differs from its message");
	scoreboard_count(board, 0);
}

static __attribute__((noreturn)) void run_client(struct scoreboard *board)
{
	struct epoll_event events[MAX_CONNECTIONS];
	int epoll = epoll_create1(0), active = CONNECTIONS;

	for (int i = 0; i < CONNECTIONS; i++) {
		struct epoll_event event = { EPOLLIN, { .ptr = &connections[i] } };

		if (epoll_ctl(epoll, EPOLL_CTL_ADD, connections[i].fd, &event))
			die_errno("epoll_ctl");
		send_next(&connections[i]);
	}
	while (active) {
		int ready = epoll_wait(epoll, events, MAX_CONNECTIONS, -1);

		for (int i = 0; i < ready; i++) {
			receive(board, events[i].data.ptr);
			if (board->over)
				active--;
			else
				send_next(events[i].data.ptr);
		}
	}
	_exit(0);
}

static void run(struct trial *trial, const struct variant *variant)
{
	struct service server = {
		.file = SERVICE_FILE("echo"),
		.argv = { "the server", service_port(), format("%d", CONNECTIONS) },
		.place = SERVICE_ON_WORKER_CPU,
		.descriptors = CONNECTIONS,
	};

	service_start(&server, trial, variant);
	for (int i = 0; i < CONNECTIONS; i++)
		connections[i].fd = service_connect(&server);
	server.clients[0] = bench_fork();
	if (!server.clients[0])
		run_client(server.board);
	for (int i = 0; i < CONNECTIONS; i++)
		close(connections[i].fd);
	service_await(&server, 2L * CONNECTIONS);
	service_time(&server);
	service_stop(&server);
	service_reap(&server);
	service_reap_clients(&server);
}

BENCHMARK(connections_benchmark) = {
	.name = "connections",
	.summary = "TCP echo with a thread for each of 256 connections, 64-byte messages",
	.operation = "message",
	.order = 300,
	.variants = { SERVICE_VARIANTS(run) },
	.rows = { { "memsc", "native", .min_speedup = 1.15 } },
};
