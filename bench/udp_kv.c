// SPDX-License-Identifier: MIT
/* The program is the example's. The other servers look keys up in the same table. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "../examples/prog/kv.h"
#include "layout.h"
#include "udp.h"

#define KEYS 1000
#define REPLY (KV_HEADER + 32)

enum kv_server {
	TRAPS,
	MMSG,
	URING,
	TRAPPED_PROGRAM,
	POSTED_PROGRAM
};

static struct kv *store;
static uint64_t asked;
static int client;

/* The key's item, or the free one that it would take. */
static struct kv_item *find(const uint64_t key[2])
{
	for (uint64_t probe = 0; probe < KV_PROBES; probe++) {
		struct kv_item *item = &store->items[(kv_hash(key) + probe) % KV_ITEMS];

		if (!item->size || (item->key[0] == key[0] && item->key[1] == key[1]))
			return item;
	}
	die("the table is full");
}

static long answer(void *packet, long size)
{
	struct kv_message *message = packet;
	const struct kv_item *item = find(message->key);

	if (size < KV_HEADER || message->command != KV_GET || !item->size)
		die("a bad request");
	message->command = KV_OK;
	message->value = item->value;
	return (long)item->size;
}

static void queue(void)
{
	for (int i = 0; i < UDP_BURST; i++) {
		struct kv_message request = { .command = KV_GET, .key = { asked++ % KEYS } };

		bench_expect("send", send(client, &request, KV_HEADER, 0), KV_HEADER);
	}
}

static void check(void)
{
	for (int i = 0; i < UDP_BURST; i++) {
		struct kv_message reply = { 0 };

		bench_expect("recv", recv(client, &reply, sizeof(reply), 0), REPLY);
		if (reply.command != KV_OK || reply.value.words[3] != ~reply.key[0])
			die("a wrong reply");
	}
}

static void run(struct trial *trial, const struct variant *variant)
{
	struct memsc_prog *prog =
		variant->parameter < TRAPPED_PROGRAM ? NULL : udp_open_program(trial);
	int server = udp_socket(-1);
	const struct udp_work work = { server, server, true, answer, queue, check };
	long args[4] = { server };

	client = udp_socket(server);
	store = prog ? memsc_prog_area(prog) : allocated(calloc(1, sizeof(*store)));
	for (uint64_t key = 0; key < KEYS; key++)
		*find((uint64_t[2]){ key }) =
			(struct kv_item){ { key }, REPLY, { { [3] = ~key } } };

	if (variant->parameter == TRAPS)
		udp_time_traps(trial, &work);
	else if (variant->parameter == MMSG)
		udp_time_mmsg(trial, &work);
	else if (variant->parameter == URING)
		udp_time_uring(trial, &work);
	else
		udp_time_program(trial, &work, prog, variant->parameter == POSTED_PROGRAM, args,
				 &args[1]);
}

static void prepare(void)
{
	udp_load_program("kv", LAYOUT_PROGRAM("kv"));
}

BENCHMARK(udp_kv_benchmark) = {
	.name = "udp-kv",
	.summary = "a UDP key-value server with a backlog: GETs of 32 bytes, in batches of up to 16",
	.operation = "request",
	.order = 240,
	.rounds = 21,
	.prepare = prepare,
	.variants = {
		{ "traps", run, VARIANT_NATIVE, TRAPS },
		{ "traps-2-cores", run, VARIANT_NATIVE | VARIANT_TWICE, TRAPS },
		{ "mmsg", run, 0, MMSG },
		{ "io_uring", run, 0, URING },
		{ "program", run, 0, TRAPPED_PROGRAM },
		{ "posted", run, VARIANT_RING | VARIANT_TWO_CPUS, POSTED_PROGRAM },
	},
	.rows = {
		{ "program", "traps" },
		{ "program", "mmsg" },
		{ "program", "io_uring" },
		{ "posted", "traps" },
		{ "posted", "traps-2-cores" },
	},
};
