/* SPDX-License-Identifier: MIT */
/*
 * Network servers under load. A struct server says how to start one and what to ask it, and a
 * struct workload how hard and on which cores. nginx.c is an example.
 */
#ifndef MEMSC_BENCH_SERVER_H
#define MEMSC_BENCH_SERVER_H

#include "service.h"

struct message {
	char *bytes;
	size_t size;
};

struct exchange {
	struct message request, reply;
	/* Optional. For each byte of the reply, whether it may differ, as the digits of a date do. */
	bool *varies;
};

#define DIALOGUE_LENGTH 10

/*
 * What each connection repeats, with one request under way. Connections start at different places,
 * so a reply that is doubled or goes to the wrong one is seen, if the replies differ.
 */
struct dialogue {
	struct exchange exchanges[DIALOGUE_LENGTH];
	/* Optional, for the start of each connection. */
	void (*log_in)(int connection);
};

/* One start of a server. */
struct instance {
	const struct workload *workload;
	struct service service;
	struct dialogue dialogue;
	const char *port;
	int connections;
	int io_threads; /* besides its main thread */
	bool io_threads_read;
};

struct server {
	/* One of these: a name in PATH, or a SERVICE_FILE(). */
	const char *program, *file;
	const char *package; /* Debian's, for a user who lacks the program */
	const char *fetched; /* the entry of scripts/fetch that has it, or its tools */
	/* Writes its files, and sets service.argv. */
	void (*configure)(struct instance *instance);
	/* Once it listens: gives it its data, and fills in the dialogue. */
	void (*populate)(struct instance *instance, int connection);
	/* Optional, once the load has ended. Dies if the server is not as it should be. */
	void (*check)(struct instance *instance);
	const char *io_thread_name; /* what the names of its I/O threads begin with */
	long warm_up_requests; /* if it compiles its code as it runs */
};

enum server_cores {
	/* The server has a core, the dedicated ones are free, and the clients have theirs. */
	CORES_FREE,
	/* The same, but the clients' cores do all of the kernel's work of receiving. */
	CORES_RPS,
	/* Another program computes on each dedicated core. The trial's value is the percent it loses. */
	CORES_BUSY,
	/* The server has only a dedicated core, and one client has machine.caller_cpu. */
	CORES_ONE,
};

#define SERVER_CONNECTIONS 250

struct workload {
	const struct server *server;
	size_t size; /* of a value, a file or a reply's body */
	int connections; /* if not SERVER_CONNECTIONS */
	/* If not 0, requests come at a fixed rate: this share of the most that it serves natively. */
	int load_percent;
	int windows; /* in simulated time, if one would hold too few requests */
	enum server_cores cores;
	const char *option; /* of `memsc run` */
};

/* A variant's @parameter. Its @data is the struct workload. */
enum server_mode {
	SERVER_NATIVE,
	SERVER_MEMSC,
	/* Natively, with a thread of its own on each dedicated core. */
	SERVER_IO_THREADS,
	SERVER_IO_THREADS_READING,
};

void run_server(struct trial *trial, const struct variant *variant);

/* clang-format off */
#define SERVER_VARIANTS(workload) \
	{ "native", run_server, VARIANT_NATIVE, SERVER_NATIVE, workload }, \
	{ "memsc", run_server, 0, SERVER_MEMSC, workload }

/* The @target of such a benchmark: the rest of its struct row. */
#define SERVER_GAINS(speedup) .min_speedup = (speedup)
#define SERVER_KEEPS_UP .min_speedup = 0.97, .max_p99_ratio = 1.1
#define SERVER_NO_TARGET .min_speedup = 0

/* A benchmark of memsc against native. The last arguments initialise its struct workload. */
#define SERVER_BENCHMARK(symbol, title, place, text, target, ...) \
	static const struct workload symbol##_workload = { __VA_ARGS__ }; \
	BENCHMARK(symbol##_benchmark) = { \
		.name = (title), .summary = (text), .operation = "request", .order = (place), \
		.simulated_rounds = 1, \
		.variants = { SERVER_VARIANTS(&symbol##_workload) }, \
		.rows = { { "memsc", "native", target } }, \
	}
/* clang-format on */

/* Sets service.argv. */
#define server_arguments(instance, ...) \
	service_set_arguments(&(instance)->service, (const char *[]){ __VA_ARGS__, NULL })

/*
 * Messages.
 */

/* It keeps @text. */
struct message message_of(const char *text);

/* Text of @size letters, which differs with @index. */
char *sample_text(size_t size, int index);

/* Sends the request on a blocking socket, and dies unless the reply is as expected. */
void exchange_make(int connection, struct exchange *exchange);

/*
 * Dies unless @size bytes are those at @offset in the expected reply. It keeps those that may vary,
 * so that the next check is as a rule one memcmp().
 */
void exchange_check(struct exchange *exchange, size_t offset, const char *bytes, size_t size);

void message_send(int connection, struct message message);

/*
 * HTTP. Page N of the dialogue is at "/N", and holds sample_text(workload->size, N).
 */

/* Makes the pages as files, and returns the absolute path of their directory. */
const char *http_make_site(const struct instance *instance);

char *http_request(int page);

/* Asks for each page, and takes the first header as the pattern for those to come. */
void http_populate(struct instance *instance, int connection);

/* The same, for a server that answers every request with page 0. */
void http_populate_fixed(struct instance *instance, int connection);

/*
 * Starts what stands behind a proxy, on the clients' cores, and returns its port. It answers the
 * requests in @dialogue, and no others. If @welcome has a size, it answers a connection's first
 * message, whatever that is.
 */
const char *origin_start(const struct dialogue *dialogue, struct message welcome);

#endif
