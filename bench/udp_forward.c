// SPDX-License-Identifier: MIT
/* The program is the example's, and is run with one trap. */
#include <string.h>
#include <sys/socket.h>

#include "layout.h"
#include "udp.h"

enum forwarder {
	TRAPS,
	MMSG,
	URING,
	COPY,
	ZERO_COPY
};

static char payload[UDP_MAX_SIZE];
static int source, sink;
static long size;

static void queue(void)
{
	memset(payload, payload[0] + 1, size);
	for (int i = 0; i < UDP_BURST; i++)
		bench_expect("send", send(source, payload, size, 0), size);
}

static void check(void)
{
	char got[UDP_MAX_SIZE];

	for (int i = 0; i < UDP_BURST; i++) {
		bench_expect("recv", recv(sink, got, sizeof(got), 0), size);
		bench_expect("comparing a packet", memcmp(got, payload, size), 0);
	}
}

static void run(struct trial *trial, const struct variant *variant)
{
	enum forwarder server = *(const enum forwarder *)variant->data;
	struct udp_work work = { .in = udp_socket(-1), .queue = queue, .check = check };
	long args[4] = { work.in, 0, 0, server == COPY };

	size = variant->parameter;
	source = udp_socket(work.in);
	sink = udp_socket(-1);
	args[1] = work.out = udp_socket(sink);

	if (server == TRAPS)
		udp_time_traps(trial, &work);
	else if (server == MMSG)
		udp_time_mmsg(trial, &work);
	else if (server == URING)
		udp_time_uring(trial, &work);
	else
		udp_time_program(trial, &work, udp_open_program(trial), false, args, &args[2]);
}

static void prepare(void)
{
	udp_load_program("forward", LAYOUT_PROGRAM("forward"));
}

/* clang-format off */
#define VARIANTS(bytes) \
	{ "traps-" #bytes, run, VARIANT_NATIVE, bytes, &(enum forwarder){ TRAPS } }, \
	{ "mmsg-" #bytes, run, 0, bytes, &(enum forwarder){ MMSG } }, \
	{ "io_uring-" #bytes, run, 0, bytes, &(enum forwarder){ URING } }, \
	{ "copy-" #bytes, run, 0, bytes, &(enum forwarder){ COPY } }, \
	{ "zero-copy-" #bytes, run, 0, bytes, &(enum forwarder){ ZERO_COPY } }

#define ROWS(bytes) \
	{ "copy-" #bytes, "traps-" #bytes }, \
	{ "zero-copy-" #bytes, "traps-" #bytes }, \
	{ "zero-copy-" #bytes, "copy-" #bytes }, \
	{ "zero-copy-" #bytes, "mmsg-" #bytes }, \
	{ "zero-copy-" #bytes, "io_uring-" #bytes }
/* clang-format on */

BENCHMARK(udp_forward_benchmark) = {
	.name = "udp-forward",
	.summary = "a UDP forwarder with a backlog, on the loopback device",
	.operation = "packet",
	.order = 241,
	.prepare = prepare,
	.variants = { VARIANTS(10), VARIANTS(1000) },
	.rows = { ROWS(10), ROWS(1000) },
};
