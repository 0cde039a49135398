// SPDX-License-Identifier: MIT
/* civetweb keeps a thread for each connection, which polls before it reads. */
#include <stdlib.h>

#include "service.h"

#define THREADS (machine.quick ? 8 : 200)
#define FILE_SIZE 512

static char *site;

static void prepare(void)
{
	make_directory("site", 1, FILE_SIZE);
	site = allocated(realpath("site", NULL));
}

static void run(struct trial *trial, const struct variant *variant)
{
	const char *port = service_port(), *threads = format("%d", THREADS);
	struct service server = {
		.file = SERVICE_FILE("civetweb"),
		.argv = { "civetweb", "-listening_ports", format("127.0.0.1:%s", port),
			  "-document_root", site, "-num_threads", threads, "-enable_keep_alive",
			  "yes", "-keep_alive_timeout_ms", "60000", "-tcp_nodelay", "1",
			  "-listen_backlog", "1024" },
		.place = SERVICE_ON_WORKER_CPU,
		.descriptors = 2L * THREADS,
	};

	service_start(&server, trial, variant);
	service_time_wrk(&server, port, THREADS);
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
