// SPDX-License-Identifier: MIT
/*
 * Each of memcached's threads has an epoll loop. memcaslap gives latencies only as powers of two,
 * so a probe takes them.
 */
#include "service.h"

#define THREADS (machine.quick ? 4 : 64)
#define CONNECTIONS (2L * THREADS)
#define REPORT "tool.out"
#define SETTINGS "memcaslap.cnf"

static int control;

/* Keys and values of 64 bytes, and nine gets to a set. Without a file, it writes one in $HOME. */
static void prepare(void)
{
	make_text_file(SETTINGS, "key\n64 64 1\nvalue\n64 64 1\ncmd\n0 0.1\n1 0.9\n");
}

static long requests(void)
{
	const char *answer = service_ask(control, "stats\r\n", "END\r\n");

	return service_statistic(answer, "STAT cmd_get ") +
	       service_statistic(answer, "STAT cmd_set ");
}

static void check_protocol(struct service *server, const char *port)
{
	const char *tool[] = { "memccapable", "-h", "127.0.0.1", "-p", port, "-t", "60", NULL };

	bench_reap(service_start_tool(server, tool, REPORT), "memccapable");
	if (!service_field(REPORT, "All tests passed"))
		die("memccapable has not passed");
}

static void run(struct trial *trial, const struct variant *variant)
{
	const char *port = service_port();
	const char *tool[] = { "memcaslap",
			       "-s",
			       format("127.0.0.1:%s", port),
			       "-T",
			       "1",
			       "-c",
			       format("%ld", CONNECTIONS),
			       "-t",
			       "1h",
			       "-F",
			       SETTINGS,
			       "-w",
			       "1k",
			       NULL };
	struct service server = {
		.file = SERVICE_FILE("memcached"),
		.argv = { "memcached", "-u", "root", "-l", "127.0.0.1", "-p", port, "-t",
			  format("%d", THREADS) },
		.place = SERVICE_ON_WORKER_CPU,
		.descriptors = 1024,
		.progress = requests,
	};
	pid_t probe;

	service_start(&server, trial, variant);
	control = service_connect(&server);
	server.client = service_start_tool(&server, tool, REPORT);
	service_await(&server, 4 * CONNECTIONS);
	service_ask(control, "set probe 0 0 5\r\nvalue\r\n", "STORED\r\n");
	probe = service_start_probe(&server, "get probe\r\n", "\r\nvalue\r\nEND\r\n");
	service_time(&server);
	service_stop(&server);
	service_kill(server.client);
	server.client = 0;
	bench_reap(probe, "the probe");
	if (!trial_round(trial))
		check_protocol(&server, port);
	service_kill(server.pid);
}

BENCHMARK(memcached_benchmark) = {
	.name = "memcached",
	.summary = "memcached with 64 threads under memcaslap, 128 connections, 64-byte values",
	.operation = "request",
	.order = 340,
	.prepare = prepare,
	.variants = { SERVICE_VARIANTS(run) },
	.rows = { { "memsc", "native", 1 } },
};
