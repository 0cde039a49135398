// SPDX-License-Identifier: MIT
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "echo.h"
#include "placement.h"

/* About so many messages are timed, and half as many come before. */
#define MESSAGES (machine.quick ? 64 : machine.simulated ? 4000 : 20000)

int echo_sockets[ECHO_MAX_CONNECTIONS], echo_connections;

static int client_sockets[ECHO_MAX_CONNECTIONS], wanted, timed_rounds, all_rounds;
static pid_t clients[SERVICE_MAX_CLIENTS];

static int without_delay(int fd)
{
	if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)))
		die_errno("cannot make a TCP socket");
	return fd;
}

static rlim_t descriptors(void)
{
	return 2 * wanted + SERVICE_SPARE_DESCRIPTORS;
}

void echo_connect(int connections)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = without_delay(socket(AF_INET, SOCK_STREAM, 0));
	socklen_t size = sizeof(address);

	wanted = machine.quick ? 16 : connections;
	timed_rounds = (MESSAGES + wanted - 1) / wanted;
	all_rounds = timed_rounds + (timed_rounds + 1) / 2;
	if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
	    getsockname(listener, (struct sockaddr *)&address, &size))
		die_errno("cannot listen on the loopback address");
	for (bool allowed = service_allow_descriptors(descriptors());
	     allowed && echo_connections < wanted; echo_connections++) {
		int fd = without_delay(socket(AF_INET, SOCK_STREAM, 0));

		if (connect(fd, (struct sockaddr *)&address, size))
			die_errno("cannot connect");
		client_sockets[echo_connections] = fd;
		echo_sockets[echo_connections] = without_delay(accept(listener, NULL, NULL));
	}
	close(listener);
}

void echo_disconnect(void)
{
	while (echo_connections) {
		close(client_sockets[--echo_connections]);
		close(echo_sockets[echo_connections]);
	}
}

static int client_count(void)
{
	return placement.shortage ? 1 : placement.client_count;
}

/* A client's connections are neighbours, so each has some with every thread of a server. */
static void run_client(int index)
{
	int first = echo_connections * index / client_count();
	int end = echo_connections * (index + 1) / client_count();
	char message[ECHO_MESSAGE], reply[ECHO_MESSAGE];

	if (!placement.shortage)
		bench_pin(placement.clients[index]);
	for (int round = 0; round < all_rounds; round++) {
		for (int i = first; i < end; i++) {
			memset(message, round + i, ECHO_MESSAGE);
			bench_expect("send", send(client_sockets[i], message, ECHO_MESSAGE, 0),
				     ECHO_MESSAGE);
		}
		for (int i = first; i < end; i++) {
			memset(message, round + i, ECHO_MESSAGE);
			bench_expect("recv",
				     recv(client_sockets[i], reply, ECHO_MESSAGE, MSG_WAITALL),
				     ECHO_MESSAGE);
			bench_expect("comparing the echo", memcmp(reply, message, ECHO_MESSAGE), 0);
		}
	}
	_exit(0);
}

struct echo_count echo_share(struct trial *trial, int connections)
{
	return (struct echo_count){ trial, (long)all_rounds * connections,
				    (long)timed_rounds * connections };
}

struct echo_count echo_start(struct trial *trial)
{
	if (!echo_connections)
		trial_skip(trial, "it needs %lu open files; see ulimit -Hn", descriptors());
	for (int i = 0; i < client_count(); i++) {
		clients[i] = bench_fork();
		if (!clients[i])
			run_client(i);
	}
	if (!placement.shortage)
		bench_pin(placement.server);
	return echo_share(trial, echo_connections);
}

void echo_time(const struct echo_count *count)
{
	if (count->trial && count->left)
		trial_start(count->trial);
	else if (count->trial)
		trial_stop(count->trial, (long)timed_rounds * echo_connections);
}

void echo_finish(void)
{
	for (int i = 0; i < client_count(); i++)
		bench_reap(clients[i], "a client");
}
