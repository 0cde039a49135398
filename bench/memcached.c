// SPDX-License-Identifier: MIT
/* Each of memcached's threads has an epoll loop. It gets nine gets to a set. */
#include <stdio.h>

#include "server.h"

#define VALUE_SIZE 64
#define MANY_THREADS (machine.quick ? "4" : "64")
#define REPORT "memccapable.out"

static void configure(struct instance *instance, const char *threads)
{
	server_arguments(instance, "memcached", "-u", "nobody", "-l", "127.0.0.1", "-p",
			 instance->port, "-t", threads);
	instance->service.descriptors = 1024;
}

static void configure_one_thread(struct instance *instance)
{
	configure(instance, "1");
}

static void configure_many_threads(struct instance *instance)
{
	configure(instance, MANY_THREADS);
}

static void populate(struct instance *instance, int connection)
{
	for (int key = 0; key < DIALOGUE_LENGTH; key++) {
		const char *value = sample_text(VALUE_SIZE, key);
		struct exchange set = {
			message_of(format("set key:%d 0 0 %d\r\n%s\r\n", key, VALUE_SIZE, value)),
			message_of("STORED\r\n"),
		};
		struct exchange get = {
			message_of(format("get key:%d\r\n", key)),
			message_of(format("VALUE key:%d 0 %d\r\n%s\r\nEND\r\n", key, VALUE_SIZE,
					  value)),
		};

		exchange_make(connection, &set);
		instance->dialogue.exchanges[key] = key ? get : set;
	}
}

/* Every command of both protocols. */
static void check_protocol(struct instance *instance)
{
	pid_t tool;

	if (trial_round(instance->service.trial))
		return;
	tool = bench_fork();
	if (!tool) {
		if (!freopen(REPORT, "w", stdout) || dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
			die_errno("cannot create %s", REPORT);
		execlp("memccapable", "memccapable", "-h", "127.0.0.1", "-p", instance->port, "-t",
		       "60", NULL);
		die_errno("cannot run memccapable");
	}
	bench_reap(tool, "memccapable");
	if (!service_field(REPORT, "All tests passed"))
		die("memccapable has not passed");
}

static const struct server with_glibc = {
	.program = "memcached",
	.package = "memcached",
	.fetched = "servers",
	.configure = configure_one_thread,
	.populate = populate,
};

static const struct server with_musl = {
	.file = SERVICE_FILE("memcached"),
	.fetched = "servers",
	.configure = configure_many_threads,
	.populate = populate,
	.check = check_protocol,
};

SERVER_BENCHMARK(memcached, "memcached", 284, "memcached with one thread, and values of 64 bytes",
		 SERVER_NO_TARGET, &with_glibc);
SERVER_BENCHMARK(memcached_threads, "memcached-threads", 340,
		 "memcached on musl under --threads, with 64 threads on the dedicated core",
		 SERVICE_KEEPS_UP, &with_musl, .connections = 128, .cores = CORES_ONE,
		 .option = "--threads=auto");
