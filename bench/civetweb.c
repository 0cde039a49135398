// SPDX-License-Identifier: MIT
/* civetweb keeps a thread for each connection, and sends a reply's header line by line. */
#include "server.h"

#define FILE_SIZE 512

static void configure(struct instance *instance)
{
	/* clang-format off */
	server_arguments(instance, "civetweb",
			 "-listening_ports", format("127.0.0.1:%s", instance->port),
			 "-document_root", http_make_site(instance),
			 "-num_threads", format("%d", instance->connections),
			 "-enable_keep_alive", "yes",
			 "-keep_alive_timeout_ms", "60000",
			 "-tcp_nodelay", "1");
	/* clang-format on */
	instance->service.descriptors = 2L * instance->connections;
}

static const struct server with_glibc = {
	.program = "civetweb",
	.package = "civetweb",
	.fetched = "servers",
	.configure = configure,
	.populate = http_populate,
};

static const struct server with_musl = {
	.file = SERVICE_FILE("civetweb"),
	.configure = configure,
	.populate = http_populate,
};

SERVER_BENCHMARK(civetweb, "civetweb", 283,
		 "civetweb serves files of 512 bytes, with a thread for each connection",
		 SERVER_GAINS(2.5), &with_glibc, FILE_SIZE);
SERVER_BENCHMARK(civetweb_threads, "civetweb-threads", 310,
		 "civetweb on musl under --threads, with 200 threads on the dedicated core",
		 SERVICE_KEEPS_UP, &with_musl, FILE_SIZE, .connections = 200, .cores = CORES_ONE,
		 .option = "--threads=auto");
