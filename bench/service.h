/* SPDX-License-Identifier: MIT */
/*
 * A program that keeps running while the harness watches it, natively or under `memsc run`. A trial
 * has at most one; tokens.c is an example.
 */
#ifndef MEMSC_BENCH_SERVICE_H
#define MEMSC_BENCH_SERVICE_H

#include "bench.h"
#include "scoreboard.h"
#include "statsfile.h"

/* A variant's @data is its option of `memsc run`. */
/* clang-format off */
#define SERVICE_VARIANTS(run) \
	{ "native", run, VARIANT_NATIVE }, \
	{ "memsc", run, 0, 0, "--threads=auto" }
#define SERVICE_ON_ONE_THREAD(run) { "memsc-1", run, VARIANT_TWO_CPUS, 0, "--threads=1" }
#define SERVICE_POLICIES(run) \
	{ "native", run, VARIANT_NATIVE }, \
	{ "memsc", run, 0, 0, "--policy=auto" }, \
	{ "memsc-always", run, VARIANT_TWO_CPUS, 0, "--policy=always" }
/* clang-format on */

/* These name stock musl's loader in the build tree, so they are never installed. */
#define SERVICE_FILE(name) "bench/" name
/* Debian's own binaries, for glibc. */
#define SERVICE_TOOL(path) SERVICE_FILE("bench-tools/usr/" path)

enum service_place {
	SERVICE_ON_BOTH_CPUS,
	SERVICE_ON_WORKER_CPU, /* and leaves the other to its clients */
	SERVICE_ON_ANY_CPU,
};

struct service {
	/* These are the benchmark's to set. */
	const char *file; /* a SERVICE_FILE() or a SERVICE_TOOL() */
	const char *argv[24];
	enum service_place place;
	long descriptors; /* if it needs many */
	/* Operations so far, if the scoreboard does not count them. */
	long (*progress)(void);

	struct trial *trial;
	struct scoreboard *board;
	pid_t pid;
	pid_t client; /* if not 0, it must outlast the timing, as the service must */
	int input; /* the other end of its standard input */
	bool counted;
	struct stats_file stats;
	uint64_t forwarded, calls; /* when they were last read */
};

/* Skips the trial if the program has not been built. */
void service_start(struct service *service, struct trial *trial, const struct variant *variant);

#define SERVICE_PATIENCE_S 60

/* One step of a wait that began at @since, for the service to do @what. Dies if it never will. */
void service_pause(const struct service *service, int64_t since, const char *what);

/* Waits until so many operations have been done in all. */
void service_await(struct service *service, long operations);

/* Lets the work reach its steady state, and times a second of it. */
void service_time(struct service *service);

/* Of all its threads, workers included. */
int64_t service_cpu_ns(const struct service *service);

/* Gives the trial the calls that the service has made since it started or was timed. */
void service_count_calls(struct service *service);

/* Tells the scoreboard's users to finish, and closes the service's input. */
void service_stop(struct service *service);

/* Dies unless it exits with 0, and soon. */
void service_reap(struct service *service);

/*
 * Clients. They inherit the trial's CPU, machine.caller_cpu.
 */

/* A loopback port, in decimal, that stays reserved for a server that sets SO_REUSEADDR. */
const char *service_port(void);

/* Connects to that port, as soon as the service listens. */
int service_connect(struct service *service);

/* Starts one of Debian's load generators, named by @argv[0], with its output in a file. */
pid_t service_start_tool(struct service *service, const char *const *argv, const char *output);

/* For a process that is about to execute a SERVICE_TOOL(). */
void service_prepare_tool(void);

/* As service_time(), while wrk asks for "/0" on so many connections. Ends wrk and the service. */
void service_time_wrk(struct service *service, const char *port, int connections);

/*
 * For load generators whose own latencies are too coarse. Starts a process that times @request, on
 * one more connection, until service_stop(). Each answer must end with @end.
 */
pid_t service_start_probe(struct service *service, const char *request, const char *end);

/* The number after @label in a server's @answer. */
long service_statistic(const char *answer, const char *label);

/* Sends @request, and returns the answer up to its first @end. The next call overwrites that. */
const char *service_ask(int connection, const char *request, const char *end);

/* The rest of the line after @label in a small file, or null. The next call overwrites it. */
const char *service_field(const char *path, const char *label);

/* For a process that does not end by itself. */
void service_kill(pid_t process);

#endif
