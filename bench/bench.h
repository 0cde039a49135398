/* SPDX-License-Identifier: MIT */
/*
 * What a benchmark needs. A benchmark is one file in this directory, with a BENCHMARK() in it;
 * getppid.c and dd.c are examples. The harness runs its variants in turns, each trial in a new
 * process, and compares them pair by pair.
 */
#ifndef MEMSC_BENCH_H
#define MEMSC_BENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "cli.h"

struct memsc_stats;
struct trial;

/* What a program does without memsc. */
#define VARIANT_NATIVE (1U << 0)
/* It uses <memsc.h>. The harness registers the thread, and counts its forwarded calls. */
#define VARIANT_RING (1U << 1)
/* Leave it to the scheduler. Any other variant is pinned to machine.caller_cpu. */
#define VARIANT_UNPINNED (1U << 2)
/* It makes no sense on one CPU. */
#define VARIANT_TWO_CPUS (1U << 3)
/* Two copies run at once, on the caller's core and the workers', and their rates are added. */
#define VARIANT_TWICE (1U << 4)

/* clang-format off */
/* Traps on one core, and on the two that memsc's caller and worker have together. */
#define TRAP_VARIANTS(run) \
	{ "trap", run, VARIANT_NATIVE }, \
	{ "trap-2-cores", run, VARIANT_NATIVE | VARIANT_TWICE }
#define TRAP_ROWS(variant) { variant, "trap" }, { variant, "trap-2-cores" }
/* clang-format on */

struct variant {
	const char *name;
	void (*run)(struct trial *trial, const struct variant *variant);
	unsigned int flags;
	/* For @run. */
	long parameter;
	const void *data;
};

/*
 * A comparison of two variants, by name. The rest are its targets, where 0 is none. They hold in
 * the lock-step guest, and only `make targets` shows them.
 */
struct row {
	const char *variant;
	const char *baseline;
	double min_speedup; /* baseline's time over variant's */
	double min_forwarded; /* a share, up to 1 */
	double min_cpu_ratio; /* baseline's CPU time for one operation over variant's */
	double max_p99_ratio; /* variant's p99 over baseline's */
	/* Replaces @min_speedup where just so many cores are dedicated. */
	struct {
		int cores;
		double min_speedup;
	} with;
};

/* In place of a value's index. Every timed trial has the first two. */
enum {
	GAUGE_TIME = -1, /* for one operation, in nanoseconds */
	GAUGE_LOAD = -2, /* of the whole machine, in percent of a core */
	GAUGE_NAMED = -3, /* a figure for each value of trial_named_value() */
};

/* A figure that is no ratio: the median of what @variant gives to trial_value(). */
struct gauge {
	const char *variant;
	const char *unit;
	double limit; /* the target is to stay below it; 0 is none */
	int index; /* for trial_value_at(), or one of the above */
	const char *baseline; /* optional: a variant whose value is subtracted in each round */
};

#define BENCH_MAX_VALUES 128

/* Each list ends at its first unnamed element. */
#define BENCH_MAX_LIST 20

struct benchmark {
	const char *name;
	const char *summary;
	const char *operation; /* what a time is for, such as "call" */
	int order; /* in reports */
	int rounds; /* if not BENCH_ROUNDS */
	int simulated_rounds; /* if not BENCH_SIMULATED_ROUNDS */
	bool on_disk; /* its directory is not in memory, if the machine has another place */
	/*
	 * Optional. Runs once, in an empty directory that is also the trials' working directory.
	 * Trials inherit the variables and descriptors that it sets up. It must not use <memsc.h>.
	 */
	void (*prepare)(void);
	void (*clean_up)(void); /* optional; runs after the last trial */
	struct variant variants[BENCH_MAX_LIST];
	struct row rows[BENCH_MAX_LIST];
	struct gauge gauges[BENCH_MAX_LIST];
};

#define BENCH_ROUNDS 7
#define BENCH_SIMULATED_ROUNDS 3

#define BENCHMARK(symbol)                                                 \
	static const struct benchmark symbol;                             \
	static const struct benchmark *const symbol##_entry               \
		__attribute__((used, section("benchmarks"))) = &(symbol); \
	static const struct benchmark symbol

/*
 * Timing. A variant that times itself more than once in a trial is given its best time, so a peer
 * can try each of its modes. It checks its results, and on a wrong one calls die().
 */

/*
 * For work that can be repeated at will. It first warms up, then times a bench_span() of 50 ms:
 *
 *	while ((count = trial_next(trial, batch)))
 *		do @count operations, which is a multiple of @batch
 */
long trial_next(struct trial *trial, long batch);

/* For work of a fixed size. The second returns whether this is the trial's best time so far. */
void trial_start(struct trial *trial);
bool trial_stop(struct trial *trial, long operations);

/* As trial_stop(), if only @nanoseconds count, and in the rest this thread alone was at work. */
bool trial_stop_part(struct trial *trial, long operations, int64_t nanoseconds);

/* After timing, for calls that were not made on the thread's own ring. */
void trial_forwarded(struct trial *trial, uint64_t forwarded, uint64_t calls);

/* Also after timing: the 99th percentile of the latencies, and the program's own CPU time. */
void trial_p99(struct trial *trial, double nanoseconds);
void trial_program_cpu(struct trial *trial, int64_t nanoseconds);

/* How many of a server's and the dedicated cores were busy, and how busy its busiest client's. */
void trial_server_load(struct trial *trial, double server_cores, double client_load);

void trial_value_at(struct trial *trial, int index, double value);

/* After any timing. @name is a constant, and the same for an @index in every variant. */
void trial_named_value(struct trial *trial, int index, const char *name, double value);

static inline void trial_value(struct trial *trial, double value)
{
	trial_value_at(trial, 0, value);
}

/* From 0, or -1 in the round that is discarded. */
int trial_round(const struct trial *trial);

/*
 * Whether a program under `memsc run` should count its calls. That changes the path of every call,
 * so it happens only in the round whose times are discarded, and under --quick.
 */
bool trial_counts(const struct trial *trial);

/* 1 in the second copy of a VARIANT_TWICE, else 0. */
int trial_copy(const struct trial *trial);

/* This machine cannot run the variant. Its rows are reported as skipped, with the reason. */
void trial_skip(struct trial *trial, const char *reason, ...)
	__attribute__((noreturn, format(printf, 2, 3)));

/* Where and how the benchmarks run. */
extern struct machine {
	int cpus; /* how many this process may use */
	int caller_cpu;
	int worker_cpu; /* a dedicated core; on one CPU, the same as @caller_cpu */
	int isolated_cpu; /* one with isolcpus= and nohz_full= that is not dedicated, or -1 */
	bool has_module;
	bool simulated; /* the lock-step guest, where an instruction takes a nanosecond */
	bool quick;
} machine;

/* An amount of work: @full, or a small part of it under --quick. */
long bench_size(long full);

/*
 * A duration, or a number of repetitions: as bench_size(), but a twentieth in simulated time, which
 * passes slowly and has little noise to average out.
 */
long bench_span(long full);

/* CLOCK_MONOTONIC, in nanoseconds. */
int64_t bench_now(void);

void bench_sleep(int64_t nanoseconds);

/* Pins the calling thread. */
void bench_pin(int cpu);

/* Keeps the calling thread to machine.caller_cpu and machine.worker_cpu. */
void bench_use_both_cpus(void);

/* Lets it use all of the harness's CPUs, or those on which no worker runs. */
void bench_use_all_cpus(void);
void bench_use_caller_cpus(void);

/* What VARIANT_RING does, for a process that a trial has forked. */
void bench_register(void);

/* As fork(), but it dies on failure, and the child does not outlive its parent. */
pid_t bench_fork(void);

/* Waits for a child, and dies unless it exited with 0. */
void bench_reap(pid_t child, const char *name);

/* Zeroed memory that is shared with children forked later. */
void *bench_shared(size_t size);

/* The totals of a statistics file. Dies if no router has counted in it. */
void bench_sum_calls(const struct memsc_stats *stats, uint64_t *forwarded, uint64_t *calls);

void bench_sort(double *values, size_t count);

/* Sorts @values. */
double bench_median(double *values, int count);

/* Dies unless a call named @what returned @wanted. */
static inline void bench_expect(const char *what, long result, long wanted)
{
	if (__builtin_expect(result != wanted, 0))
		die("%s returned %ld, not %ld", what, result, wanted);
}

/*
 * Fixtures, for prepare().
 */

void make_file(const char *path, size_t size);

/* Replaces any file of that name. */
void make_text_file(const char *path, const char *text);

/* Makes the directory @path with @files files named "0", "1" and so on. */
void make_directory(const char *path, long files, size_t size);

/* Makes @path with @directories such directories, named likewise. */
void make_tree(const char *path, long directories, long files, size_t size);

/*
 * Unmodified programs. Give a struct command as the @data of an unpinned variant that runs one of
 * the functions below. The time includes start-up, also that of `memsc run`.
 */

struct command {
	const char *file; /* one of layout.h's, or null to look for argv[0] in PATH */
	const char *argv[12];
	int copies; /* to run at once on two CPUs, if more than one */
	int repeats; /* to run one after the other, if more than one; each is an operation */
};

void run_native(struct trial *trial, const struct variant *variant);
void run_under_memsc(struct trial *trial, const struct variant *variant);

/* With --policy always. */
void run_forwarded(struct trial *trial, const struct variant *variant);

/* clang-format off */
#define COMMAND_VARIANTS(suffix, command) \
	{ "native" suffix, run_native, VARIANT_UNPINNED | VARIANT_NATIVE, 0, command }, \
	{ "memsc" suffix, run_under_memsc, VARIANT_UNPINNED, 0, command }
#define COMMAND_FORWARDED(command) \
	{ "memsc-always", run_forwarded, VARIANT_UNPINNED | VARIANT_TWO_CPUS, 0, command }
/* By default a program must lose next to nothing, in time or in CPU time. */
#define COMMAND_ROW { "memsc", "native", .min_speedup = 0.95, .min_cpu_ratio = 0.95 }
/* clang-format on */

#endif
