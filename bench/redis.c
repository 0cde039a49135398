// SPDX-License-Identifier: MIT
/* Debian's Redis, through the preload library. */
#include "service.h"

#define CONNECTIONS (machine.quick ? 8 : 50)

static int control;

static long requests(void)
{
	return service_statistic(service_ask(control, "INFO stats\r\n", "\r\n\r\n"),
				 "keyspace_hits:");
}

static void run(struct trial *trial, const struct variant *variant)
{
	const char *port = service_port();
	const char *tool[] = { "redis-benchmark",	  "-h", "127.0.0.1",  "-p",  port,  "-c",
			       format("%d", CONNECTIONS), "-n", "2000000000", "GET", "key", NULL };
	struct service server = {
		.file = SERVICE_TOOL("bin/redis-server"),
		.argv = { "Redis", "--bind", "127.0.0.1", "--port", port, "--save", "" },
		.place = SERVICE_ON_ANY_CPU,
		.progress = requests,
	};
	pid_t probe;

	service_start(&server, trial, variant);
	control = service_connect(&server);
	service_ask(control, "SET key value\r\n", "+OK\r\n");
	server.client = service_start_tool(&server, tool, "tool.out");
	service_await(&server, 4L * CONNECTIONS);
	probe = service_start_probe(&server, "GET key\r\n", "\r\nvalue\r\n");
	service_time(&server);
	service_stop(&server);
	service_kill(server.client);
	bench_reap(probe, "the probe");
	service_kill(server.pid);
}

BENCHMARK(redis_benchmark) = {
	.name = "redis",
	.summary = "Redis on glibc answers GET from redis-benchmark, on 50 connections",
	.operation = "request",
	.order = 280,
	.variants = { SERVICE_POLICIES(run) },
	.rows = { { "memsc", "native" }, { "memsc-always", "native" } },
};
