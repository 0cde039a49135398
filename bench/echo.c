// SPDX-License-Identifier: MIT
/* The variants are servers; echo.h describes their clients. */
#include "echo.h"

#include <memsc_typed.h>
#include <pthread.h>
#include <sys/epoll.h>

#include "harness/placement.h"
#include "uring.h"

#define EVENTS 256

/* Each of @count epoll loops has every @count-th connection. */
struct loop {
	int index, count, epoll, connections;
	struct trial *trial; /* if this loop times them all */
	pthread_t thread;
};

static void open_loop(struct loop *loop)
{
	loop->epoll = epoll_create1(0);
	for (int i = loop->index; i < echo_connections; i += loop->count, loop->connections++) {
		struct epoll_event event = { EPOLLIN, { .fd = echo_sockets[i] } };

		if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, echo_sockets[i], &event))
			die_errno("epoll_ctl");
	}
}

/* The clients go round by round, which keeps the loops in step. */
static void *run_loop(void *argument)
{
	const struct loop *loop = argument;
	struct echo_count count = echo_share(loop->trial, loop->connections);
	struct epoll_event events[EVENTS];
	char buffer[ECHO_MESSAGE];

	if (loop->index && !placement.shortage)
		bench_pin(placement.dedicated[loop->index - 1]);
	while (count.left) {
		int ready = epoll_wait(loop->epoll, events, EVENTS, -1);

		for (int event = 0; event < ready; event++) {
			int fd = events[event].data.fd;

			echo_sent(&count, send(fd, buffer, recv(fd, buffer, ECHO_MESSAGE, 0), 0));
		}
	}
	return NULL;
}

static void run_epoll(struct trial *trial, const struct variant *variant)
{
	int count = variant->parameter ? 1 + placement.dedicated_count : 1;
	static struct loop loops[1 + CPU_SETSIZE];

	for (int i = 0; i < count; i++) {
		loops[i] = (struct loop){ .index = i, .count = count, .trial = i ? NULL : trial };
		open_loop(&loops[i]);
	}
	echo_start(trial);
	for (int i = 1; i < count; i++)
		bench_expect("pthread_create",
			     pthread_create(&loops[i].thread, NULL, run_loop, &loops[i]), 0);
	run_loop(loops);
	echo_finish();
}

static void post(struct memsc_ring *ring, memsc_idx call, uint64_t user)
{
	call = memsc_ring_set_user(ring, call, user);
	if (call < 0)
		die("cannot post a call: %s", strerror((int)-call));
}

/* A receive's user value is twice its socket, plus 1. A send's is its buffer. */
static void run_ring(struct trial *trial, const struct variant *variant)
{
	static _Alignas(2) char pool[MEMSC_MAX_BUFFERS][ECHO_MESSAGE];
	int buffers = 2 * echo_connections < MEMSC_MAX_BUFFERS ? 2 * echo_connections + 1 :
								 MEMSC_MAX_BUFFERS;
	struct memsc_ring *ring = memsc_thread_ring();
	struct memsc_completion done[EVENTS];
	struct echo_count count;

	bench_expect("memsc_reserve", memsc_reserve(2 * echo_connections + buffers), 0);
	bench_expect("memsc_ring_set_buffers",
		     memsc_ring_set_buffers(ring, pool, ECHO_MESSAGE, buffers), 0);
	for (int i = 0; i < echo_connections; i++)
		post(ring, memsc_recv_multishot(ring, echo_sockets[i]), 2 * echo_sockets[i] + 1);
	for (count = echo_start(trial); count.left;) {
		int ready = memsc_ring_reap(ring, done, EVENTS, MEMSC_FOREVER);

		for (const struct memsc_completion *call = done; call < done + ready; call++) {
			if (call->user % 2) {
				void *buffer = memsc_ring_buffer(ring, call->idx);

				bench_expect("a receive", call->result, ECHO_MESSAGE);
				post(ring,
				     memsc_send(ring, (int)(call->user / 2), buffer, ECHO_MESSAGE,
						0),
				     (uintptr_t)buffer);
			} else {
				echo_sent(&count, call->result);
				memsc_ring_release_buffer(ring, (void *)call->user);
			}
		}
	}
	memsc_unregister();
	echo_finish();
}

static void connect_few(void)
{
	echo_connect(256);
}

static void connect_many(void)
{
	echo_connect(ECHO_MAX_CONNECTIONS);
}

/* clang-format off */
#define ECHO_BENCHMARK(symbol, title, place, text, connect, pairs) \
	BENCHMARK(symbol) = { \
		.name = (title), .summary = "TCP echo, " text " connections, 64-byte messages", \
		.operation = "message", .order = (place), .simulated_rounds = (pairs), \
		.prepare = (connect), .clean_up = echo_disconnect, \
		.variants = { \
			{ "epoll", run_epoll, VARIANT_UNPINNED | VARIANT_NATIVE }, \
			{ "threads", run_epoll, VARIANT_UNPINNED | VARIANT_NATIVE | VARIANT_TWO_CPUS, 1 }, \
			{ "memsc", run_ring, VARIANT_UNPINNED | VARIANT_RING }, \
			{ "io_uring", echo_run_uring, VARIANT_URING }, \
		}, \
		.rows = { \
			{ "memsc", "epoll", .with = { 4, 3 } }, \
			{ "memsc", "threads" }, \
			{ "memsc", "io_uring", .min_speedup = 1.1, .with = { 4, 2 } }, \
		}, \
	}
/* clang-format on */

ECHO_BENCHMARK(echo_benchmark, "echo", 220, "256", connect_few, 2);
ECHO_BENCHMARK(many_echo_benchmark, "echo-10000", 222, "10,000", connect_many, 1);
