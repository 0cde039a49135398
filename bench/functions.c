// SPDX-License-Identifier: MIT
/*
 * Times each function of <memsc.h> by itself, on a ring that holds 1, 64 or 60,000 other calls. Those
 * are reads that wait, unless a figure's name says otherwise. The call that is posted is getppid.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <memsc.h>
#include <memsc_prog.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench.h"

#define REPEATS 100
#define PIPES 100
/* Room for the calls that are being timed. */
#define EXTRA_CALLS 16
#define GROWTHS 64
#define HOUR 3600000000000

static struct figure {
	const char *name;
	int count;
	double times[REPEATS];
} figures[BENCH_MAX_VALUES];

static long others;
static memsc_idx calls[MEMSC_MAX_CALLS];
static int pipes[PIPES][2], sockets[2], listener;
static char byte, buffers[MEMSC_MAX_BUFFERS][8];
static double clock_ns;
static const struct memsc_step chain[] = { { SYS_getppid }, { SYS_getppid }, { SYS_getppid } };

MEMSC_PROGRAM(parent, long, ())
{
	return memsc_call(SYS_getppid);
}

static void note(const char *name, int64_t elapsed, long shares)
{
	struct figure *figure = figures;

	while (figure->name && strcmp(figure->name, name) != 0)
		if (++figure == figures + BENCH_MAX_VALUES)
			die("too many figures");
	figure->name = name;
	if (figure->count < REPEATS)
		figure->times[figure->count++] = ((double)elapsed - clock_ns) / (double)shares;
}

#define TIME_STATEMENT(name, shares, statement)          \
	do {                                             \
		int64_t start = bench_now();             \
                                                         \
		statement;                               \
		note(name, bench_now() - start, shares); \
	} while (0)

static long succeeded(const char *name, long result)
{
	if (result < 0)
		die("%s failed: %s", name, strerror((int)-result));
	return result;
}

#define MUST(call) succeeded(#call, call)

/* Gives the function's result. */
#define TIME_ANY(detail, function, ...)                                              \
	({                                                                           \
		typeof(function(__VA_ARGS__)) result;                                \
                                                                                     \
		TIME_STATEMENT(#function detail, 1, result = function(__VA_ARGS__)); \
		result;                                                              \
	})
#define TIME_CASE(detail, function, ...) \
	succeeded(#function, TIME_ANY(detail, function, __VA_ARGS__))
#define TIME(function, ...) TIME_CASE("", function, __VA_ARGS__)
#define TIME_VOID(function) TIME_STATEMENT(#function, 1, function())
/* For work on all of the other calls. */
#define TIME_EACH(detail, function, ...) \
	TIME_STATEMENT(#function detail ", for each call", others, function(__VA_ARGS__))

static void collect(memsc_idx call)
{
	MUST(memsc_retval(call));
}

static void collect_canceled(memsc_idx call)
{
	bench_expect("a canceled call", memsc_retval(call), -ECANCELED);
}

static memsc_idx post(void)
{
	return MUST(memsc_add_async(SYS_getppid));
}

/* Returns when the backend has come to every earlier unordered call. */
static void settle(struct memsc_ring *ring)
{
	MUST(memsc_ring_retval(ring, memsc_ring_add_async(ring, SYS_getppid)));
}

static memsc_idx post_read(struct memsc_ring *ring)
{
	memsc_idx call = MUST(memsc_ring_add_async(ring, SYS_read, pipes[0][0], &byte, 1L));

	settle(ring);
	return call;
}

/* Every other one has a timeout. */
static void post_reads(struct memsc_ring *ring)
{
	for (long i = 0; i < others; i++)
		calls[i] = MUST(memsc_ring_add_timed(ring, i % 2 ? HOUR : MEMSC_FOREVER, SYS_read,
						     pipes[i % PIPES][0], &byte, 1L));
	settle(ring);
}

static void time_posting(struct memsc_ring *ring)
{
	memsc_idx call;

	collect(TIME(memsc_add, SYS_getppid));
	collect(TIME(memsc_ring_add, ring, SYS_getppid));
	collect(TIME(memsc_add_async, SYS_getppid));
	collect(TIME(memsc_ring_add_async, ring, SYS_getppid));
	collect(TIME(memsc_add_timed, HOUR, SYS_getppid));
	collect(TIME(memsc_ring_add_timed, ring, HOUR, SYS_getppid));
	collect(TIME(memsc_add_chain, chain, 3, MEMSC_FOREVER));
	collect(TIME(memsc_ring_add_chain, ring, chain, 3, MEMSC_FOREVER));
	collect(TIME(memsc_prepare, SYS_getppid));
	collect(TIME(memsc_ring_prepare, ring, SYS_getppid));
	collect(TIME(memsc_prepare_async, SYS_getppid));
	collect(TIME(memsc_ring_prepare_async, ring, SYS_getppid));
	call = TIME(memsc_prepare_chain, chain, 3, MEMSC_FOREVER);
	TIME_VOID(memsc_submit);
	collect(call);
	call = TIME(memsc_ring_prepare_chain, ring, chain, 3, MEMSC_FOREVER);
	TIME(memsc_ring_submit, ring);
	TIME(memsc_set_user, call, 1);
	TIME(memsc_ring_set_user, ring, call, 2);
	collect(call);
}

/* Each wait is for a call that has only just been posted. */
static void time_waiting(struct memsc_ring *ring)
{
	struct memsc_completion done;
	memsc_idx call;

	call = post();
	TIME(memsc_retval, call);
	call = post();
	TIME(memsc_ring_retval, ring, call);
	call = post();
	TIME(memsc_wait_for, call, HOUR);
	collect(call);
	call = post();
	TIME(memsc_ring_wait_for, ring, call, HOUR);
	collect(call);
	call = post();
	TIME_VOID(memsc_wait_any);
	collect(call);
	call = post();
	TIME(memsc_wait_any_for, HOUR);
	collect(call);
	call = post();
	TIME(memsc_ring_wait_any_for, ring, HOUR);
	collect(call);
	post();
	bench_expect("a reap", TIME(memsc_reap, &done, 1, MEMSC_FOREVER), 1);
	post();
	bench_expect("a reap", TIME(memsc_ring_reap, ring, &done, 1, MEMSC_FOREVER), 1);
}

static void time_waiting_reads(struct memsc_ring *ring)
{
	struct memsc_completion done;
	memsc_idx call;

	call = TIME_CASE(", a read that waits", memsc_add_async, SYS_read, pipes[0][0], &byte, 1L);
	settle(ring);
	TIME_CASE(", not ready", memsc_ready, call);
	TIME_CASE(", not ready", memsc_ring_ready, ring, call);
	TIME_CASE(", none ready", memsc_reap, &done, 1, 0);
	bench_expect("a wait", TIME_ANY(", not ready", memsc_wait_all_for, 0), -ETIMEDOUT);
	bench_expect("a wait", TIME_ANY(", not ready", memsc_ring_wait_all_for, ring, 0),
		     -ETIMEDOUT);
	TIME(memsc_cancel, call);
	collect_canceled(call);
	call = post_read(ring);
	TIME(memsc_ring_cancel, ring, call);
	collect_canceled(call);
	call = post_read(ring);
	TIME(memsc_ring_cancel_async, ring, call);
	collect_canceled(call);
}

static void time_old_cancel(struct memsc_ring *ring)
{
	static long turn;
	memsc_idx *oldest = &calls[turn++ % others];

	TIME_CASE(", the oldest", memsc_cancel, *oldest);
	collect_canceled(*oldest);
	*oldest = post_read(ring);
}

static void time_wake_ups(struct memsc_ring *ring)
{
	memsc_idx call = TIME(memsc_ring_expect_wake, ring);

	TIME(memsc_ring_wake, ring);
	collect(call);
}

static void time_sockets(struct memsc_ring *ring)
{
	memsc_idx call = TIME(memsc_accept_multishot, ring, listener, 0);
	void *buffer;

	MUST(memsc_cancel(call));
	collect_canceled(call);
	collect(TIME(memsc_ring_prepare_serial, ring, SYS_write, sockets[1], "x", 1L));
	call = TIME(memsc_recv_multishot, ring, sockets[0]);
	TIME_CASE(", a multishot receive", memsc_retval, call);
	buffer = TIME_ANY("", memsc_ring_buffer, ring, call);
	TIME(memsc_ring_release_buffer, ring, buffer);
	MUST(memsc_cancel(call));
	collect_canceled(call);
}

static void time_programs(struct memsc_ring *ring)
{
	struct memsc_prog_counters counters;
	struct memsc_prog *prog;

	TIME(memsc_prog_open, &prog, NULL, &parent_program);
	TIME_ANY("", memsc_prog_area, prog);
	TIME(memsc_prog_run, prog, NULL, 0);
	collect(TIME(memsc_add_prog, prog, NULL, 0, MEMSC_FOREVER));
	collect(TIME(memsc_ring_add_prog, ring, prog, NULL, 0, MEMSC_FOREVER));
	TIME_ANY("", memsc_prog_fallback_reason, prog);
	TIME(memsc_prog_get_counters, prog, &counters);
	TIME(memsc_prog_close, prog);
}

static void time_reports(struct memsc_ring *ring)
{
	struct memsc_counters counters;

	TIME_ANY("", memsc_thread_ring);
	TIME(memsc_get_backend);
	TIME(memsc_ring_get_backend, ring);
	TIME(memsc_get_counters, &counters);
	TIME(memsc_ring_get_counters, ring, &counters);
	TIME_ANY("", memsc_backend_name, MEMSC_BACKEND_TRAP);
	TIME_ANY("", memsc_bounce_reason, 1);
	TIME_VOID(memsc_finish);
}

static void repeat(void (*time)(struct memsc_ring *ring))
{
	struct memsc_ring *ring = memsc_thread_ring();

	for (long i = bench_size(REPEATS); i; i--)
		time(ring);
}

static void time_ready_calls(void)
{
	struct memsc_completion *done = allocated(calloc(others, sizeof(*done)));

	for (long i = 0; i < others; i++)
		MUST(memsc_prepare_async(SYS_getppid));
	TIME_EACH(", getppid", memsc_wait_all);
	/* A page fault would count as the function's time. */
	explicit_bzero(done, others * sizeof(*done));
	TIME_EACH(", all ready", memsc_reap, done, others, 0);
	bench_expect("the last call", done[others - 1].result, getppid());
	free(done);
}

/* A worker cannot read this file for the owner, and so bounces the calls. */
static void time_bounced_calls(void)
{
	int fd = open("/proc/self/comm", O_RDONLY);

	for (long i = 0; i < others; i++)
		calls[i] = MUST(memsc_prepare_async(SYS_pread64, fd, &byte, 1L, 0L));
	TIME_EACH(", procfs", memsc_wait_all);
	for (long i = 0; i < others; i++)
		collect(calls[i]);
	close(fd);
}

static void time_ordered_cancel(struct memsc_ring *ring)
{
	memsc_idx call = MUST(memsc_add(SYS_getppid));

	TIME_CASE(", behind ordered calls", memsc_cancel, call);
	collect_canceled(call);
}

static void time_own_ring(void)
{
	TIME(memsc_reserve, others + EXTRA_CALLS);
	time_ready_calls();
	post_reads(memsc_thread_ring());
	repeat(time_posting);
	repeat(time_waiting);
	repeat(time_waiting_reads);
	repeat(time_old_cancel);
	TIME(memsc_ring_set_buffers, memsc_thread_ring(), buffers, sizeof(*buffers),
	     others < MEMSC_MAX_BUFFERS ? others + 1 : MEMSC_MAX_BUFFERS);
	repeat(time_sockets);
	repeat(time_wake_ups);
	repeat(time_reports);
	repeat(time_programs);
	TIME(memsc_fd);
	TIME_EACH("", memsc_unregister);
}

static void time_serial_cancel(struct memsc_ring *ring)
{
	memsc_idx call = MUST(memsc_ring_prepare_serial(ring, SYS_read, pipes[0][0], &byte, 1L));

	settle(ring);
	TIME_CASE(", behind serial calls", memsc_cancel, call);
	collect_canceled(call);
}

/* All of the other calls wait in one line. */
static void time_lines(void)
{
	TIME(memsc_register);
	MUST(memsc_reserve(others + EXTRA_CALLS));
	time_bounced_calls();
	for (long i = 0; i < others; i++)
		MUST(memsc_add(SYS_read, pipes[0][0], &byte, 1L));
	repeat(time_ordered_cancel);
	TIME_EACH(", ordered", memsc_unregister);

	TIME(memsc_register_flags, 0);
	MUST(memsc_reserve(others + EXTRA_CALLS));
	for (long i = 0; i < others; i++)
		MUST(memsc_ring_prepare_serial(memsc_thread_ring(), SYS_read, pipes[0][0], &byte,
					       1L));
	repeat(time_serial_cancel);
	TIME_EACH(", serial", memsc_unregister);
}

static void grow(struct memsc_ring *ring)
{
	for (int i = 1; i <= GROWTHS; i++)
		MUST(memsc_ring_reserve(ring, others + 64L * i));
}

static void time_explicit_rings(void)
{
	struct memsc_ring *ring;

	TIME(memsc_ring_create, &ring, others + 1, MEMSC_BACKEND_AUTO);
	TIME_CASE(", empty", memsc_ring_destroy, ring);
	TIME(memsc_ring_create_flags, &ring, others + 1, MEMSC_BACKEND_AUTO, 0);
	post_reads(ring);
	for (long i = bench_size(REPEATS); i; i--) {
		TIME(memsc_ring_release, ring);
		TIME(memsc_ring_acquire, ring);
	}
	TIME(memsc_ring_fd, ring);
	TIME_STATEMENT("memsc_ring_reserve, 64 more", GROWTHS, grow(ring));
	TIME_EACH("", memsc_ring_destroy, ring);
}

/* Without the module, or the right to perf events, only the refusal is timed. */
static void time_meters(void)
{
	const struct perf_event_attr faults = { .type = PERF_TYPE_SOFTWARE,
						.config = PERF_COUNT_SW_PAGE_FAULTS,
						.exclude_kernel = true };
	struct memsc_reading reading;
	struct memsc_meter *meter;

	if (TIME_ANY("", memsc_meter_open, &meter, 0))
		return;
	TIME(memsc_meter_add_event, meter, &faults);
	TIME_ANY("", memsc_meter_add_process, meter, getppid());
	TIME(memsc_meter_read, meter, &reading);
	TIME_STATEMENT("memsc_meter_close", 1, memsc_meter_close(meter));
}

/* Without the slowest tenth. Unlike a median, a mean sees what is less than a step of the clock. */
static double typical(double *times, int count)
{
	double sum = 0;

	bench_sort(times, count);
	count -= count / 10;
	for (int i = 0; i < count; i++)
		sum += times[i];
	return sum > 0 ? sum / count : 0;
}

static double time_clock(void)
{
	double times[REPEATS];

	for (int i = 0; i < REPEATS; i++) {
		int64_t start = bench_now();

		times[i] = (double)(bench_now() - start);
	}
	return typical(times, REPEATS);
}

static void open_files(void)
{
	/* With no name, the kernel chooses an abstract one. */
	const struct sockaddr unnamed = { AF_UNIX };

	for (int i = 0; i < PIPES; i++)
		if (pipe(pipes[i]))
			die_errno("cannot make a pipe");
	listener = socket(AF_UNIX, SOCK_STREAM, 0);
	if (bind(listener, &unnamed, sizeof(unnamed.sa_family)) || listen(listener, 1) ||
	    socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
		die_errno("cannot make a socket");
}

static void run(struct trial *trial, const struct variant *variant)
{
	others = bench_size(variant->parameter);
	if (variant->data) {
		setenv("MEMSC_BACKEND", variant->data, 1);
		memsc_unregister();
		bench_register();
	}
	open_files();
	clock_ns = time_clock();
	time_own_ring();
	time_lines();
	time_explicit_rings();
	time_meters();
	for (int i = 0; i < BENCH_MAX_VALUES && figures[i].name; i++)
		trial_named_value(trial, i, figures[i].name,
				  typical(figures[i].times, figures[i].count));
}

/* clang-format off */
#define VARIANTS(prefix, backend) \
	{ prefix "-1", run, VARIANT_RING, 1, backend }, \
	{ prefix "-64", run, VARIANT_RING, 64, backend }, \
	{ prefix "-60000", run, VARIANT_RING, 60000, backend }
#define GAUGE(variant) { variant, "ns", 0, GAUGE_NAMED }
#define GAUGES(prefix) GAUGE(prefix "-1"), GAUGE(prefix "-64"), GAUGE(prefix "-60000")
/* clang-format on */

BENCHMARK(functions_benchmark) = {
	.name = "functions",
	.summary = "each function of memsc.h, beside 1, 64 and 60,000 pending calls",
	.order = 235,
	.rounds = 3,
	.simulated_rounds = 1,
	.variants = { VARIANTS("memsc", NULL), VARIANTS("trap", "trap") },
	.gauges = { GAUGES("memsc"), GAUGES("trap") },
};
