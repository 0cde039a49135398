// SPDX-License-Identifier: MIT
/* civetweb keeps a thread for each connection, which polls before it reads. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "service.h"

#define THREADS (machine.quick ? 8 : 200)
#define FILE_SIZE 512
#define REPORT "wrk.out"

static char *site, *client_counters;

static void prepare(void)
{
	make_directory("site", 1, FILE_SIZE);
	site = allocated(realpath("site", NULL));
}

/* wrk writes each request with one call, once the last has been answered. */
static long requests(void)
{
	const char *field = service_field(client_counters, "syscw:");

	if (!field)
		die("%s does not count writes", client_counters);
	return strtol(field, NULL, 10);
}

static void read_report(struct trial *trial)
{
	const char *field = service_field(REPORT, "Non-2xx or 3xx responses:");
	double latency;
	char *unit;

	if (field)
		die("civetweb has refused%s requests", field);
	field = service_field(REPORT, "Socket errors:");
	if (field)
		die("wrk has had errors:%s", field);
	field = service_field(REPORT, " 99%");
	if (!field)
		die("wrk has reported no latency");
	latency = strtod(field, &unit);
	trial_p99(trial, latency * (*unit == 'u' ? 1e3 : *unit == 'm' ? 1e6 : 1e9));
}

static void run(struct trial *trial, const struct variant *variant)
{
	const char *port = service_port(), *threads = format("%d", THREADS);
	const char *wrk[] = { "wrk",	   "-t1",
			      "-c",	   threads,
			      "-d1h",	   "--timeout=60s",
			      "--latency", format("http://127.0.0.1:%s/0", port),
			      NULL };
	struct service server = {
		.file = SERVICE_FILE("civetweb"),
		.argv = { "civetweb", "-listening_ports", format("127.0.0.1:%s", port),
			  "-document_root", site, "-num_threads", threads, "-enable_keep_alive",
			  "yes", "-keep_alive_timeout_ms", "60000", "-tcp_nodelay", "1",
			  "-listen_backlog", "1024" },
		.under_load = true,
		.descriptors = 2L * THREADS,
		.progress = requests,
	};

	service_start(&server, trial, variant);
	close(service_connect(&server));
	server.client = service_start_tool(&server, wrk, REPORT);
	client_counters = format("/proc/%d/io", server.client);
	service_await(&server, 3L * THREADS);
	service_time(&server);
	kill(server.client, SIGINT);
	bench_reap(server.client, "wrk");
	service_kill(server.pid);
	read_report(trial);
}

BENCHMARK(civetweb_benchmark) = {
	.name = "civetweb",
	.summary = "civetweb with 200 threads serves 512 bytes to wrk, with keep-alive",
	.operation = "request",
	.order = 310,
	.prepare = prepare,
	.variants = { SERVICE_VARIANTS(run) },
	.rows = { { "memsc", "native", 1.2 } },
};
