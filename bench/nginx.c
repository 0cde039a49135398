// SPDX-License-Identifier: MIT
/* Debian's nginx, as one process, through the preload library. */
#include <stdlib.h>

#include "service.h"

#define CONNECTIONS (machine.quick ? 8 : 50)
#define FILE_SIZE 512
#define SETTINGS "nginx.conf"

static const char settings[] =
	"daemon off; master_process off; pid pid; events {}\n"
	"http {\n"
	"  access_log off; keepalive_requests 1000000000;\n"
	"  client_body_temp_path temp; fastcgi_temp_path temp;\n"
	"  proxy_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;\n"
	"  server { listen 127.0.0.1:%s; root site; }\n"
	"}\n";

static void prepare(void)
{
	make_directory("site", 1, FILE_SIZE);
}

static void run(struct trial *trial, const struct variant *variant)
{
	const char *port = service_port();
	struct service server = {
		.file = SERVICE_TOOL("sbin/nginx"),
		.argv = { "nginx", "-p", ".", "-c", SETTINGS, "-e", "stderr" },
		.place = SERVICE_ON_ANY_CPU,
	};

	make_text_file(SETTINGS, format(settings, port));
	service_start(&server, trial, variant);
	service_time_wrk(&server, port, CONNECTIONS);
}

BENCHMARK(nginx_benchmark) = {
	.name = "nginx",
	.summary = "nginx on glibc serves 512 bytes to wrk, on 50 connections with keep-alive",
	.operation = "request",
	.order = 290,
	.prepare = prepare,
	.variants = { SERVICE_POLICIES(run) },
	.rows = { { "memsc", "native" }, { "memsc-always", "native" } },
};
