// SPDX-License-Identifier: MIT
/*
 * PgBouncer pools transactions of one SELECT. The harness's origin stands in for PostgreSQL, and
 * speaks as much of version 3 of its protocol as that takes.
 */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "server.h"

#define SETTINGS "pgbouncer.ini"
#define VALUE_SIZE 64
#define LONGEST_WELCOME 4096

/* Adds a packet whose body is a string literal, without the literal's terminator. */
#define ADD(message, type, body) add_packet(message, type, body, sizeof(body) - 1)

static const char settings[] = "[databases]\n"
			       "bench = host=127.0.0.1 port=%s user=bench\n"
			       "[pgbouncer]\n"
			       "listen_addr = 127.0.0.1\n"
			       "listen_port = %s\n"
			       "unix_socket_dir =\n"
			       "auth_type = any\n"
			       "pool_mode = transaction\n"
			       "default_pool_size = 100\n"
			       "max_client_conn = %d\n"
			       "server_check_query =\n"
			       "%s";

static void append(struct message *message, const void *bytes, size_t size)
{
	message->bytes = allocated(realloc(message->bytes, message->size + size));
	memcpy(message->bytes + message->size, bytes, size);
	message->size += size;
}

static void add_packet(struct message *message, const char *type, const char *body, size_t size)
{
	uint32_t length = htonl(sizeof(length) + size);

	/* The first packet of a connection has no type. */
	if (*type)
		append(message, type, 1);
	append(message, &length, sizeof(length));
	append(message, body, size);
}

static void add_ready(struct message *message)
{
	ADD(message, "Z", "I");
}

static struct exchange select_row(int row)
{
	char *query = format("SELECT value FROM items WHERE id = %d", row);
	struct exchange exchange = { 0 };
	struct message columns = { 0 };

	add_packet(&exchange.request, "Q", query, strlen(query) + 1);
	/* One column: its name, table, number, type (text), size, modifier and format. */
	ADD(&exchange.reply, "T",
	    "\0\1value\0"
	    "\0\0\0\0\0\0\0\0\0\x19\xff\xff\xff\xff\xff\xff\0\0");
	append(&columns, &(uint16_t){ htons(1) }, sizeof(uint16_t));
	append(&columns, &(uint32_t){ htonl(VALUE_SIZE) }, sizeof(uint32_t));
	append(&columns, sample_text(VALUE_SIZE, row), VALUE_SIZE);
	add_packet(&exchange.reply, "D", columns.bytes, columns.size);
	ADD(&exchange.reply, "C", "SELECT 1\0");
	add_ready(&exchange.reply);
	free(columns.bytes);
	return exchange;
}

/* The welcome holds a random key, so only its end is checked. */
static void log_in(int connection)
{
	struct message startup = { 0 }, ready = { 0 };
	char welcome[LONGEST_WELCOME];
	size_t size = 0;

	ADD(&startup, "", "\0\3\0\0user\0bench\0database\0bench\0\0");
	add_ready(&ready);
	message_send(connection, startup);
	do
		size += service_receive(connection, welcome + size, sizeof(welcome) - size);
	while (!memmem(welcome, size, ready.bytes, ready.size));
	free(startup.bytes);
	free(ready.bytes);
}

static void configure(struct instance *instance)
{
	struct message welcome = { 0 };

	ADD(&welcome, "R", "\0\0\0\0");
	ADD(&welcome, "S", "client_encoding\0UTF8\0");
	add_ready(&welcome);
	for (int row = 0; row < DIALOGUE_LENGTH; row++)
		instance->dialogue.exchanges[row] = select_row(row);
	instance->dialogue.log_in = log_in;
	make_text_file(SETTINGS,
		       format(settings, origin_start(&instance->dialogue, welcome), instance->port,
			      2 * instance->connections, geteuid() ? "" : "user = nobody\n"));
	server_arguments(instance, "pgbouncer", "--quiet", SETTINGS);
	instance->service.descriptors = 2L * instance->connections;
}

static void populate(struct instance *instance, int connection)
{
	log_in(connection);
	exchange_make(connection, &instance->dialogue.exchanges[0]);
}

static const struct server pgbouncer = {
	.program = "pgbouncer",
	.package = "pgbouncer",
	.fetched = "servers",
	.configure = configure,
	.populate = populate,
};

SERVER_BENCHMARK(pgbouncer, "pgbouncer", 286,
		 "PgBouncer pools one-row queries to a stand-in for PostgreSQL", SERVER_NO_TARGET,
		 &pgbouncer);
