// SPDX-License-Identifier: MIT
/* Many callers at once. Those that trap may use every CPU; the others leave the workers theirs. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "batch.h"
#include "group.h"

/* Long enough for several of the scheduler's time slices. */
#define DURATION_NS 200000000
#define MAX_CALLERS 16

static struct {
	atomic_bool stop;
	atomic_long calls, forwarded;
} * shared;

static long threads;
static bool traps;
static pthread_barrier_t step;

static long trap_until_stopped(void)
{
	long parent = getppid(), calls = 0;

	do {
		for (int i = 0; i < MAX_BATCH; i++)
			bench_expect("getppid", getppid(), parent);
		calls += MAX_BATCH;
	} while (!shared->stop);
	return calls;
}

static long forward_until_stopped(void)
{
	struct memsc_counters before, after;
	long parent = getppid(), calls = 0;

	memsc_get_counters(&before);
	do {
		run_batch(MAX_BATCH, post_getppid, parent);
		calls += MAX_BATCH;
	} while (!shared->stop);
	memsc_get_counters(&after);
	shared->forwarded += (long)(after.served - before.served);
	return calls;
}

/* On the thread backend, registering moves all other threads, which it takes for helpers. */
static void register_in_turn(void)
{
	static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&turn);
	bench_use_all_cpus();
	bench_register();
	pthread_mutex_unlock(&turn);
}

static void *make_calls(void *unused)
{
	if (!traps)
		register_in_turn();
	pthread_barrier_wait(&step);
	if (!traps)
		bench_use_caller_cpus();
	pthread_barrier_wait(&step);
	shared->calls += traps ? trap_until_stopped() : forward_until_stopped();
	return unused;
}

static void run_process(struct group *group)
{
	pthread_t callers[MAX_CALLERS];
	long count = threads;

	pthread_barrier_init(&step, NULL, count + 1);
	for (long i = 0; i < count; i++) {
		int error = pthread_create(&callers[i], NULL, make_calls, NULL);

		if (error)
			die("cannot start a thread: %s", strerror(error));
	}
	pthread_barrier_wait(&step);
	group_pause(group);
	pthread_barrier_wait(&step);
	for (long i = 0; i < count; i++)
		pthread_join(callers[i], NULL);
}

static void run(struct trial *trial, const struct variant *variant, long processes)
{
	struct group group;

	threads = variant->parameter / processes;
	traps = variant->flags & VARIANT_NATIVE;
	shared = bench_shared(sizeof(*shared));
	group_start(&group, processes, run_process);
	trial_start(trial);
	group_resume(&group);
	bench_sleep(bench_span(DURATION_NS));
	shared->stop = true;
	group_await(&group);
	trial_stop(trial, shared->calls);
	if (!traps)
		trial_forwarded(trial, shared->forwarded, shared->calls);
	group_finish(&group);
}

static void in_threads(struct trial *trial, const struct variant *variant)
{
	run(trial, variant, 1);
}

static void in_processes(struct trial *trial, const struct variant *variant)
{
	run(trial, variant, variant->parameter);
}

#define FLAGS (VARIANT_UNPINNED | VARIANT_TWO_CPUS)

/* clang-format off */
#define PAIR(run, count) \
	{ "trap-" #count, run, FLAGS | VARIANT_NATIVE, count }, \
	{ "memsc-" #count, run, FLAGS, count }
#define PAIRS(run) PAIR(run, 1), PAIR(run, 2), PAIR(run, 4), PAIR(run, 8), PAIR(run, 16)
#define ROW(count) { "memsc-" #count, "trap-" #count }
#define ROWS ROW(1), ROW(2), ROW(4), ROW(8), ROW(16)
/* clang-format on */

BENCHMARK(thread_scaling_benchmark) = {
	.name = "thread-scaling",
	.summary = "1 to 16 threads of one process, each with getppid in batches of 64",
	.operation = "call",
	.order = 72,
	.variants = { PAIRS(in_threads) },
	.rows = { ROWS },
};

BENCHMARK(process_scaling_benchmark) = {
	.name = "process-scaling",
	.summary = "1 to 16 processes, each with getppid in batches of 64",
	.operation = "call",
	.order = 74,
	.variants = { PAIRS(in_processes) },
	.rows = { ROWS },
};
