// SPDX-License-Identifier: MIT
/*
 * A server answers its connections in bursts, so a count of the replies in a short window would be
 * off by up to a burst. Each connection therefore has a window of its own, from its first reply
 * after the timing starts to its first reply after the timing ends.
 */
#include "generator.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "placement.h"

#define EVENTS 256
#define RECEIVE_SIZE (256 << 10)

struct load_connection {
	int fd;
	unsigned int step; /* in the dialogue */
	size_t received; /* of the reply */
	int64_t asked; /* when the request was sent or due; 0 if none is under way */
	int64_t window_began; /* 0 before its window, and -1 after it */
	long window_replies;
};

/* Shared between the harness and the clients. */
struct generator {
	struct instance *instance;
	int clients;
	int64_t interval_ns; /* between one client's requests, or 0 */
	atomic_bool window_ending;
	atomic_int connected;
	/* Sums over the connections whose windows have ended. */
	atomic_int windows;
	atomic_long replies;
	_Atomic int64_t window_ns;
};

struct load_client {
	struct generator *generator;
	struct scoreboard *board;
	struct exchange *exchanges;
	int index, epoll;
	struct load_connection *connections;
	int count, waiting;
	/* At a fixed rate: which connection asks next, and when. */
	int next;
	int64_t due;
};

static struct exchange *current(const struct load_client *client,
				const struct load_connection *connection)
{
	return &client->exchanges[connection->step % DIALOGUE_LENGTH];
}

static void ask(struct load_client *client, struct load_connection *connection, int64_t now)
{
	connection->asked = now;
	client->waiting++;
	message_send(connection->fd, current(client, connection)->request);
}

static void count_reply(struct generator *generator, struct load_connection *connection,
			int64_t now)
{
	connection->window_replies++;
	if (!generator->window_ending)
		return;
	generator->replies += connection->window_replies;
	generator->window_ns += now - connection->window_began;
	generator->windows++;
	connection->window_began = -1;
}

static void finish_reply(struct load_client *client, struct load_connection *connection)
{
	int64_t now = scoreboard_now();

	/* Skip requests from before the window: reading the CPUs' load has delayed them. */
	if (connection->window_began)
		scoreboard_end(client->board, connection->asked);
	scoreboard_count(client->board, client->index);
	if (connection->window_began > 0)
		count_reply(client->generator, connection, now);
	else if (!connection->window_began && client->board->timing)
		connection->window_began = now;
	connection->step++;
	connection->received = 0;
	connection->asked = 0;
	client->waiting--;
	if (!client->generator->interval_ns && !client->board->over)
		ask(client, connection, now);
}

static void receive(struct load_client *client, struct load_connection *connection)
{
	static char bytes[RECEIVE_SIZE];
	struct exchange *exchange = current(client, connection);
	size_t size = service_receive(connection->fd, bytes, sizeof(bytes));

	if (!connection->asked)
		die("the server has sent %zu bytes unasked", size);
	exchange_check(exchange, connection->received, bytes, size);
	connection->received += size;
	if (connection->received == exchange->reply.size)
		finish_reply(client, connection);
}

/*
 * Returns how long until the next request is due, or null if a reply must come first. Latency
 * counts from when a request was due, so a server cannot hide a stall by holding the client up.
 */
static struct timespec *ask_when_due(struct load_client *client, struct timespec *pause)
{
	while (!client->board->over && !client->connections[client->next].asked) {
		int64_t left = client->due - scoreboard_now();

		if (left > 0) {
			*pause = (struct timespec){ left / 1000000000, left % 1000000000 };
			return pause;
		}
		ask(client, &client->connections[client->next], client->due);
		client->next = (client->next + 1) % client->count;
		client->due += client->generator->interval_ns;
	}
	return NULL;
}

/* Connects one at a time, with an exchange on each, so that the listen backlog never overflows. */
static void connect_all(struct load_client *client)
{
	const struct dialogue *dialogue = &client->generator->instance->dialogue;
	/* Thousands of sockets in TIME_WAIT would use up the ports. */
	const struct linger reset = { .l_onoff = 1 };

	for (int i = 0; i < client->count; i++) {
		struct load_connection *connection = &client->connections[i];
		struct epoll_event event = { EPOLLIN, { .ptr = connection } };

		connection->fd = service_try_connect();
		if (connection->fd < 0 ||
		    setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)) ||
		    epoll_ctl(client->epoll, EPOLL_CTL_ADD, connection->fd, &event))
			die_errno("cannot open connection %d", i);
		if (dialogue->log_in)
			dialogue->log_in(connection->fd);
		connection->step = i + client->index;
		exchange_make(connection->fd, current(client, connection));
		connection->step++;
	}
	client->generator->connected++;
	while (client->generator->connected < client->generator->clients)
		bench_sleep(SERVICE_POLL_NS);
}

static __attribute__((noreturn)) void run_client(struct generator *generator, int index)
{
	struct instance *instance = generator->instance;
	struct load_client client = {
		.generator = generator,
		.board = instance->service.board,
		.exchanges = instance->dialogue.exchanges,
		.index = index,
		.epoll = epoll_create1(0),
		.count = (instance->connections + index) / generator->clients,
	};

	client.connections = allocated(calloc(client.count, sizeof(*client.connections)));
	connect_all(&client);
	prctl(PR_SET_TIMERSLACK, 1);
	client.due = scoreboard_now();
	for (int i = 0; i < client.count && !generator->interval_ns; i++)
		ask(&client, &client.connections[i], scoreboard_now());
	for (;;) {
		struct epoll_event events[EVENTS];
		struct timespec pause,
			*timeout = generator->interval_ns ? ask_when_due(&client, &pause) : NULL;
		int ready;

		if (!timeout && !client.waiting)
			_exit(0);
		ready = epoll_pwait2(client.epoll, events, EVENTS, timeout, NULL);
		if (ready < 0 && errno != EINTR)
			die_errno("epoll_pwait2");
		for (int i = 0; i < ready; i++)
			receive(&client, events[i].data.ptr);
	}
}

struct generator *generator_start(struct instance *instance, const int *cpus, int count,
				  double rate)
{
	struct generator *generator = bench_shared(sizeof(*generator));
	struct service *service = &instance->service;

	generator->instance = instance;
	generator->clients = rate			   ? 1 :
			     count < instance->connections ? count :
							     instance->connections;
	generator->interval_ns = rate ? (int64_t)(1e9 / rate) : 0;
	for (int i = 0; i < generator->clients; i++) {
		service->clients[i] = bench_fork();
		if (!service->clients[i]) {
			bench_pin(cpus[i]);
			run_client(generator, i);
		}
	}
	for (int64_t since = bench_now(); generator->connected < generator->clients;)
		service_pause(service, since, "take its connections");
	return generator;
}

double generator_end_window(struct generator *generator)
{
	int connections = generator->instance->connections;

	generator->window_ending = true;
	for (int64_t since = bench_now(); generator->windows < connections;)
		service_pause(&generator->instance->service, since, "answer on every connection");
	return 1e9 * (double)generator->replies * connections / (double)generator->window_ns;
}

void generator_stop(struct generator *generator)
{
	struct service *service = &generator->instance->service;

	service->board->over = true;
	service_reap_clients(service);
}
