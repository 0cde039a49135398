// SPDX-License-Identifier: MIT
/* What memsc costs a program that has nothing to gain: in each call, and between sparse calls. */
#include "programs/calls.h"

#include <stdlib.h>

#include "layout.h"
#include "service.h"
#include "udp.h"

/* In simulated time too this is a whole number of the timer's ticks, which would else add noise. */
#define BUSY_NS 400000000
#define SPARSE_NS 2000000000
#define GLIBC LAYOUT_BENCH_PROGRAM("calls")
#define MUSL SERVICE_FILE("calls")
#define DEFAULT "--policy=auto"

static void time_calls(struct trial *trial, const struct variant *variant, struct service *program,
		       int64_t window)
{
	long first;

	service_start(program, trial, variant);
	service_await(program, FIRST_CALLS);
	bench_sleep(window / 2);
	/* The window's calls replace these in the trial. */
	service_count_calls(program);
	trial_start(trial);
	first = scoreboard_lane(program->board, 0);
	bench_sleep(window);
	/* Only a quick run's window can be too short for a call. */
	service_await(program, first + 1);
	trial_stop(trial, scoreboard_lane(program->board, 0) - first);
	service_count_calls(program);
	service_stop(program);
	service_reap(program);
}

static void run_busy(struct trial *trial, const struct variant *variant, const char *file)
{
	bool reads = variant->parameter == O_RDONLY;
	int fd = open("/dev/zero", (int)variant->parameter);
	struct service program = {
		.file = file,
		.argv = { "the program", reads ? "read" : "write", format("%d", fd), "0" },
		.place = SERVICE_ON_ANY_CPU,
	};

	time_calls(trial, variant, &program, bench_span(BUSY_NS));
}

static void glibc(struct trial *trial, const struct variant *variant)
{
	run_busy(trial, variant, GLIBC);
}

static void rewritten(struct trial *trial, const struct variant *variant)
{
	setenv("MEMSC_PRELOAD", "rewrite", 1);
	run_busy(trial, variant, GLIBC);
}

static void musl(struct trial *trial, const struct variant *variant)
{
	run_busy(trial, variant, MUSL);
}

/* clang-format off */
#define BUSY_VARIANTS(call, mode) \
	{ "native-" call, glibc, VARIANT_NATIVE, mode }, \
	{ "glibc-" call, glibc, 0, mode, DEFAULT }, \
	{ "rewrite-" call, rewritten, 0, mode, DEFAULT }, \
	{ "stock-musl-" call, musl, VARIANT_NATIVE, mode }, \
	{ "musl-" call, musl, 0, mode, DEFAULT }
/* The target is 15 instructions, to the nearest one. */
#define EXTRA(variant, baseline) { variant, "extra ns for a call", 15.5, GAUGE_TIME, baseline }
#define BUSY_GAUGES(call) \
	EXTRA("glibc-" call, "native-" call), \
	EXTRA("rewrite-" call, "native-" call), \
	EXTRA("musl-" call, "stock-musl-" call)
/* clang-format on */

BENCHMARK(trap_cost_benchmark) = {
	.name = "trap-cost",
	.summary = "what memsc run adds to a read or write of one byte that traps",
	.order = 100,
	.variants = { BUSY_VARIANTS("read", O_RDONLY), BUSY_VARIANTS("write", O_WRONLY) },
	.gauges = { BUSY_GAUGES("read"), BUSY_GAUGES("write") },
};

/* Its peer never reads, so the kernel drops the packets. */
static int sparse_socket(void)
{
	return udp_socket(udp_socket(-1));
}

static void unmodified(struct trial *trial, const struct variant *variant)
{
	struct service program = {
		.file = GLIBC,
		.argv = { "the program", "write", format("%d", sparse_socket()),
			  format("%ld", variant->parameter) },
		.place = SERVICE_ON_ANY_CPU,
	};

	time_calls(trial, variant, &program, bench_span(SPARSE_NS));
}

static void post_write(int fd)
{
	bench_expect("write", memsc_retval(memsc_add_async(SYS_write, fd, "", 1L)), 1);
}

static long post_for(int64_t window, int fd, long gap_us)
{
	long calls = 0;

	for (int64_t since = bench_now(); !calls || bench_now() - since < window; calls++) {
		post_write(fd);
		usleep(gap_us);
	}
	return calls;
}

/* The same loop as the program's. */
static void posted(struct trial *trial, const struct variant *variant)
{
	int64_t window = bench_span(SPARSE_NS);
	int fd = sparse_socket();

	for (int i = 0; i < FIRST_CALLS; i++)
		post_write(fd);
	post_for(window / 2, fd, variant->parameter);
	trial_start(trial);
	trial_stop(trial, post_for(window, fd, variant->parameter));
}

/* clang-format off */
#define SPARSE_VARIANTS(gap, us) \
	{ "native-" gap, unmodified, VARIANT_NATIVE, us }, \
	{ "memsc-" gap, unmodified, 0, us, DEFAULT }, \
	{ "libmemsc-" gap, posted, VARIANT_RING | VARIANT_UNPINNED, us }
#define POINTS(variant, gap, limit) \
	{ variant "-" gap, "extra percent of a core", limit, GAUGE_LOAD, "native-" gap }
#define SPARSE_GAUGES(gap) \
	{ "native-" gap, "percent of a core", 0, GAUGE_LOAD }, \
	POINTS("memsc", gap, 5), \
	POINTS("libmemsc", gap, 5)
/* clang-format on */

BENCHMARK(sparse_benchmark) = {
	.name = "sparse",
	.summary = "the machine's load with one UDP send every 200 us, 2 ms or 10 ms",
	.order = 105,
	.rounds = 3,
	.variants = {
		SPARSE_VARIANTS("200us", 200),
		SPARSE_VARIANTS("2ms", 2000),
		SPARSE_VARIANTS("10ms", 10000),
		{ "always-200us", unmodified, VARIANT_TWO_CPUS, 200, "--policy=always" },
	},
	.gauges = {
		SPARSE_GAUGES("200us"),
		SPARSE_GAUGES("2ms"),
		SPARSE_GAUGES("10ms"),
		POINTS("always", "200us", 0),
	},
};
