// SPDX-License-Identifier: MIT
/*
 * The variants are servers. Their client is one process that sends a message on every connection
 * and then reads every reply, with plain traps. The scheduler places both.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "batch.h"
#include "uring.h"

#define CONNECTIONS (machine.quick ? 16 : MAX_CONNECTIONS)
#define MAX_CONNECTIONS 256
#define ROUNDS (machine.quick || machine.simulated ? 4 : 24)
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

/* Each of @count epoll loops has every @count-th connection. */
struct loop {
	int index, count;
	struct trial *trial; /* if this loop times them all */
};

static void *run_loop(void *argument)
{
	const struct loop *loop = argument;
	long left = (long)(WARM_UP_ROUNDS + ROUNDS) * CONNECTIONS / loop->count;
	struct epoll_event events[MAX_CONNECTIONS];
	int epoll = epoll_create1(0);

	for (int i = loop->index; i < CONNECTIONS; i += loop->count) {
		events[0] = (struct epoll_event){ EPOLLIN, { .u32 = i } };
		if (epoll_ctl(epoll, EPOLL_CTL_ADD, sockets[i], events))
			die_errno("epoll_ctl");
	}
	while (left) {
		int count = epoll_wait(epoll, events, MAX_CONNECTIONS, -1);

		for (int event = 0; event < count; event++) {
			unsigned int i = events[event].data.u32;
			long size = recv(sockets[i], buffers[i], MESSAGE, 0);

			if (!size)
				continue;
			bench_expect("an echo", send(sockets[i], buffers[i], size, 0), MESSAGE);
			left--;
			/* The client goes round by round, which keeps the loops in step. */
			for (int each = 0; loop->trial && each < loop->count; each++)
				count_echo(loop->trial, MESSAGE);
		}
	}
	return NULL;
}

static void run_epoll(struct trial *trial, const struct variant *variant)
{
	int loops = (int)variant->parameter;
	struct loop other = { 0, loops };
	pthread_t thread;

	connect_client();
	if (loops > 1)
		bench_expect("pthread_create", pthread_create(&thread, NULL, run_loop, &other), 0);
	run_loop(&(struct loop){ loops - 1, loops, trial });
	if (loops > 1)
		pthread_join(thread, NULL);
	disconnect_client();
}

/* The next reap submits it. */
static void post_echo(long i)
{
	const struct memsc_step steps[] = {
		{ SYS_recvfrom, 0, { sockets[i], (long)buffers[i], MESSAGE } },
		{ SYS_sendto,
		  MEMSC_STEP_REF(2),
		  { sockets[i], (long)buffers[i], 0, MSG_NOSIGNAL } },
	};
	memsc_idx chain = memsc_set_user(memsc_prepare_chain(steps, 2, MEMSC_FOREVER), i);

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

static void connect_ring(struct io_uring *ring)
{
	connect_client();
	bench_expect("io_uring_register_files", io_uring_register_files(ring, sockets, CONNECTIONS),
		     0);
}

static void disconnect_ring(struct io_uring *ring)
{
	io_uring_unregister_files(ring);
	disconnect_client();
}

static void time_single_shots(struct trial *trial, struct io_uring *ring)
{
	connect_ring(ring);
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
	disconnect_ring(ring);
}

/* A message may arrive before the completion of the last reply has freed that one's buffer. */
#define PROVIDED (2 * MAX_CONNECTIONS)

static char provided[PROVIDED][MESSAGE];

static void provide(struct io_uring_buf_ring *pool, unsigned int buffer)
{
	io_uring_buf_ring_add(pool, provided[buffer], MESSAGE, buffer, PROVIDED - 1, 0);
	io_uring_buf_ring_advance(pool, 1);
}

static void receive_all(struct io_uring *ring, unsigned int i)
{
	struct io_uring_sqe *request = uring_request(ring);

	io_uring_prep_recv_multishot(request, (int)i, NULL, 0, 0);
	io_uring_sqe_set_flags(request, IOSQE_FIXED_FILE | IOSQE_BUFFER_SELECT);
	io_uring_sqe_set_data64(request, 2UL * i);
	request->buf_group = 0;
}

/* Here a send's user value is twice its buffer, plus 1. */
static void reply(struct io_uring *ring, const struct io_uring_cqe *received)
{
	unsigned int i = received->user_data / 2,
		     buffer = received->flags >> IORING_CQE_BUFFER_SHIFT;
	struct io_uring_sqe *request = uring_request(ring);

	bench_expect("io_uring's recv", received->res, MESSAGE);
	io_uring_prep_send(request, (int)i, provided[buffer], MESSAGE, 0);
	io_uring_sqe_set_flags(request, IOSQE_FIXED_FILE);
	io_uring_sqe_set_data64(request, 2 * buffer + 1);
	if (!(received->flags & IORING_CQE_F_MORE))
		receive_all(ring, i);
}

static void time_multishot(struct trial *trial, struct io_uring *ring)
{
	struct io_uring_buf_ring *pool = uring_buffer_ring(ring, PROVIDED);

	if (!pool)
		return;
	for (int buffer = 0; buffer < PROVIDED; buffer++)
		provide(pool, buffer);
	connect_ring(ring);
	for (int i = 0; i < CONNECTIONS; i++)
		receive_all(ring, i);
	while (serving()) {
		struct io_uring_cqe *completion;
		unsigned int head, seen = 0;

		uring_await(ring, 1);
		io_uring_for_each_cqe(ring, head, completion) {
			if (completion->user_data % 2) {
				count_echo(trial, completion->res);
				provide(pool, completion->user_data / 2);
			} else if (completion->res) {
				reply(ring, completion);
			}
			seen++;
		}
		io_uring_cq_advance(ring, seen);
	}
	disconnect_ring(ring);
}

static void run_uring(struct trial *trial, const struct variant *variant)
{
	uring_each_mode(trial, 2 * MAX_CONNECTIONS, time_single_shots);
	uring_each_mode(trial, 2 * MAX_CONNECTIONS, time_multishot);
}

BENCHMARK(echo_benchmark) = {
	.name = "echo",
	.summary = "TCP echo, 256 connections, 64-byte messages",
	.operation = "message",
	.order = 220,
	.simulated_rounds = 2,
	.variants = {
		{ "epoll", run_epoll, VARIANT_UNPINNED | VARIANT_NATIVE, 1 },
		{ "epoll-2-cores", run_epoll, VARIANT_UNPINNED | VARIANT_NATIVE | VARIANT_TWO_CPUS, 2 },
		{ "memsc", run_ring, VARIANT_UNPINNED | VARIANT_RING },
		{ "io_uring", run_uring, VARIANT_URING },
	},
	.rows = {
		{ "memsc", "epoll" },
		{ "memsc", "epoll-2-cores" },
		{ "memsc", "io_uring" },
	},
};
