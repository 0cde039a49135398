/* SPDX-License-Identifier: MIT */
/*
 * A program that keeps running while the harness watches it, natively or under `memsc run`. A trial
 * has one at a time; tokens.c is an example.
 */
#ifndef MEMSC_BENCH_SERVICE_H
#define MEMSC_BENCH_SERVICE_H

#include <sys/resource.h>

#include "bench.h"
#include "counts.h"
#include "scoreboard.h"

/* A variant's @data is its option of `memsc run`. */
/* clang-format off */
#define SERVICE_VARIANTS(run) \
	{ "native", run, VARIANT_NATIVE }, \
	{ "memsc", run, 0, 0, "--threads=auto" }
/* A program of many threads must lose next to nothing under --threads. */
#define SERVICE_KEEPS_UP .min_speedup = 0.95
#define SERVICE_ON_ONE_THREAD(run) { "memsc-1", run, VARIANT_TWO_CPUS, 0, "--threads=1" }
/* clang-format on */

/* These name stock musl's loader in the build tree, so they are never installed. */
#define SERVICE_FILE(name) "bench/" name

enum service_place {
	SERVICE_ON_BOTH_CPUS,
	SERVICE_ON_WORKER_CPU, /* and leaves the other to its clients */
	SERVICE_ON_ANY_CPU,
	SERVICE_ON_ONE_CPU,
};

#define SERVICE_MAX_CLIENTS 8
/* Beyond those of the connections. */
#define SERVICE_SPARE_DESCRIPTORS 100

/* Raises the limit on open files. False if that is refused. */
bool service_allow_descriptors(rlim_t count);

struct service {
	/* These are the benchmark's to set. */
	const char *file; /* a SERVICE_FILE() */
	const char *argv[24];
	enum service_place place;
	int cpu; /* for SERVICE_ON_ONE_CPU */
	long descriptors; /* if it needs many */
	pid_t clients[SERVICE_MAX_CLIENTS]; /* they must outlast the timing, as the service must */

	struct trial *trial;
	struct scoreboard *board;
	pid_t pid;
	int input; /* the other end of its standard input */
	bool counted;
	struct shared_counts counts;
	uint64_t forwarded, calls; /* when they were last read */
	int64_t window_began, window_cpu_ns;
};

/* Skips the trial if the program has not been built. */
void service_start(struct service *service, struct trial *trial, const struct variant *variant);

/* The two halves of that. @option may be null, and applies only @under_memsc. */
char *service_find(struct trial *trial, const char *file);
void service_launch(struct service *service, struct trial *trial, char *path, bool under_memsc,
		    const char *option);

/* @arguments end with a null. */
void service_set_arguments(struct service *service, const char *const *arguments);

#define SERVICE_PATIENCE_S 60
#define SERVICE_POLL_NS 2000000

/* One step of a wait that began at @since, for the service to do @what. Dies if it never will. */
void service_pause(const struct service *service, int64_t since, const char *what);

/* Waits until so many operations have been done in all. */
void service_await(struct service *service, long operations);

/* Lets the work reach its steady state, and times a SERVICE_WINDOW_NS of it. */
void service_time(struct service *service);

#define SERVICE_WINDOW_NS bench_span(1000000000)

/* The steps of that, for a benchmark that counts the operations itself. */
void service_warm_up(struct service *service, long operations);
void service_begin_window(struct service *service);
void service_end_window(struct service *service, long operations);

/* Of all its threads, workers included. */
int64_t service_cpu_ns(const struct service *service);

/* Gives the trial the calls that the service has made since it started or was timed. */
void service_count_calls(struct service *service);

/* Tells the scoreboard's users to finish, and closes the service's input. */
void service_stop(struct service *service);

/* Dies unless it exits with 0, and soon. */
void service_reap(struct service *service);

/* The same for its clients. */
void service_reap_clients(struct service *service);

/* For a service that does not end by itself. */
void service_kill(struct service *service);

/*
 * Clients.
 */

/* A loopback port, in decimal, that stays reserved for a server that sets SO_REUSEADDR. */
const char *service_port(void);

/* Connects to that port, as soon as the service listens. */
int service_connect(struct service *service);

/* The same, but it returns -1 if the service does not listen. */
int service_try_connect(void);

/* As recv(), but it dies unless some bytes come. */
size_t service_receive(int connection, char *bytes, size_t room);

/* The rest of the line after @label in a small file, or null. The next call overwrites it. */
const char *service_field(const char *path, const char *label);

#endif
