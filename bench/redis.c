// SPDX-License-Identifier: MIT
/* Redis, which runs its commands on one thread, under every kind of load. */
#include "server.h"

#define VALUE_SIZE 16
/* For the harness's own. */
#define SPARE_CLIENTS 10

static void configure(struct instance *instance)
{
	/* clang-format off */
	server_arguments(instance, "redis-server",
			 "--bind", "127.0.0.1",
			 "--port", instance->port,
			 "--save", "",
			 "--maxclients", format("%d", instance->connections + SPARE_CLIENTS),
			 "--io-threads", format("%d", 1 + instance->io_threads),
			 "--io-threads-do-reads", instance->io_threads_read ? "yes" : "no");
	/* clang-format on */
}

static char *value(const struct instance *instance, int key)
{
	size_t size = instance->workload->size;

	return format("$%zu\r\n%s\r\n", size, sample_text(size, key));
}

static struct exchange get(const struct instance *instance, int key)
{
	return (struct exchange){ message_of(format("*2\r\n$3\r\nGET\r\n$5\r\nkey:%d\r\n", key)),
				  message_of(value(instance, key)) };
}

static struct exchange set(int key, const char *value)
{
	return (struct exchange){ message_of(format("*3\r\n$3\r\nSET\r\n$5\r\nkey:%d\r\n%s", key,
						    value)),
				  message_of("+OK\r\n") };
}

static void populate_for_get(struct instance *instance, int connection)
{
	for (int key = 0; key < DIALOGUE_LENGTH; key++) {
		struct exchange store;

		instance->dialogue.exchanges[key] = get(instance, key);
		store = set(key, instance->dialogue.exchanges[key].reply.bytes);
		exchange_make(connection, &store);
	}
}

static void populate_for_set(struct instance *instance, int connection)
{
	exchange_make(connection,
		      &(struct exchange){ message_of("DBSIZE\r\n"), message_of(":0\r\n") });
	for (int key = 0; key < DIALOGUE_LENGTH; key++)
		instance->dialogue.exchanges[key] = set(key, value(instance, key));
}

static void check_values(struct instance *instance)
{
	int connection = service_connect(&instance->service);

	for (int key = 0; key < DIALOGUE_LENGTH; key++) {
		struct exchange fetch = get(instance, key);

		exchange_make(connection, &fetch);
	}
	close(connection);
}

#define REDIS                                                                     \
	.program = "redis-server", .package = "redis-server", .fetched = "redis", \
	.configure = configure, .io_thread_name = "io_thd_"

static const struct server getter = { REDIS, .populate = populate_for_get };
static const struct server setter = { REDIS, .populate = populate_for_set, .check = check_values };

/* clang-format off */
#define AGAINST_IO_THREADS(symbol, title, place, text, server) \
	static const struct workload symbol##_workload = { server, VALUE_SIZE }; \
	BENCHMARK(symbol##_benchmark) = { \
		.name = (title), .summary = (text), .operation = "request", .order = (place), \
		.variants = { \
			SERVER_VARIANTS(&symbol##_workload), \
			{ "io-threads", run_server, 0, SERVER_IO_THREADS, &symbol##_workload }, \
			{ "io-threads-rw", run_server, 0, SERVER_IO_THREADS_READING, \
			  &symbol##_workload }, \
		}, \
		.rows = { \
			{ "memsc", "native", 1.7, .with = { 2, 2.2 } }, \
			{ "memsc", "io-threads", 1.1 }, \
			{ "memsc", "io-threads-rw", 1.1 }, \
		}, \
	}

AGAINST_IO_THREADS(redis, "redis", 260, "Redis answers GET of 16 bytes on 250 connections", &getter);
AGAINST_IO_THREADS(redis_set, "redis-set", 261, "Redis answers SET of 16 bytes", &setter);

SERVER_BENCHMARK(redis_get, "redis-get", 262, "as redis, without the I/O threads to compare with", SERVER_NO_TARGET,
		 &getter, VALUE_SIZE);
SERVER_BENCHMARK(redis_defer, "redis-defer", 262, "as redis-get, with --sends defer",
		 SERVER_NO_TARGET, &getter, VALUE_SIZE, .option = "--sends=defer");
SERVER_BENCHMARK(redis_rps, "redis-rps", 263,
		 "Redis, while RPS has the clients' cores receive all packets", SERVER_GAINS(1.6),
		 &getter, VALUE_SIZE, .cores = CORES_RPS);

/* Where there is nothing to gain. */
SERVER_BENCHMARK(redis_pingpong, "redis-pingpong", 264, "Redis with one connection", SERVER_KEEPS_UP,
		 &getter, VALUE_SIZE, .connections = 1, .windows = 2);
SERVER_BENCHMARK(redis_light, "redis-light", 265,
		 "Redis at a fixed rate, 10% of the most that it serves natively", SERVER_KEEPS_UP,
		 &getter, VALUE_SIZE, .load_percent = 10, .windows = 5);
SERVER_BENCHMARK(redis_one_core, "redis-one-core", 267, "Redis on the dedicated core itself", SERVER_KEEPS_UP,
		 &getter, VALUE_SIZE, .cores = CORES_ONE);

static const struct workload beside_rivals = { &getter, VALUE_SIZE, .windows = 2,
					       .cores = CORES_BUSY };

BENCHMARK(redis_busy_benchmark) = {
	.name = "redis-busy",
	.summary = "Redis, while another program computes on each dedicated core",
	.operation = "request",
	.order = 266,
	.simulated_rounds = 1,
	.variants = { SERVER_VARIANTS(&beside_rivals) },
	.rows = { { "memsc", "native", SERVER_KEEPS_UP } },
	.gauges = { { "memsc", "percent of a core taken from the other program", 3, 0, "native" } },
};

#define WITH_CONNECTIONS(count, text, place) \
	SERVER_BENCHMARK(redis_c##count, "redis-c" #count, place, \
			 "Redis with " text " connections", SERVER_NO_TARGET, \
			 &getter, VALUE_SIZE, count, .windows = 1 + (count) / 1500)

WITH_CONNECTIONS(10, "10", 270);
WITH_CONNECTIONS(50, "50", 271);
WITH_CONNECTIONS(1000, "1,000", 272);
WITH_CONNECTIONS(10000, "10,000", 273);

#define WITH_VALUES(kib, place) \
	SERVER_BENCHMARK(redis_##kib##k, "redis-" #kib "k", place, \
			 "Redis with values of " #kib " KiB", SERVER_NO_TARGET, &getter, (kib) << 10)

WITH_VALUES(1, 274);
WITH_VALUES(4, 275);
WITH_VALUES(16, 276);
WITH_VALUES(64, 277);
SERVER_BENCHMARK(redis_1m, "redis-1m", 278, "Redis with values of 1 MiB, on 12 connections", SERVER_KEEPS_UP,
		 &getter, 1 << 20, .connections = 12, .windows = 3);
/* clang-format on */
