// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <sys/stat.h>

#include "batch.h"
#include "team.h"
#include "uring.h"

#define PATH "file0"
/* Two cores that look up the same file would contend for it. */
#define OTHER_PATH "file1"

static struct statx results[MAX_BATCH];

static void prepare(void)
{
	make_file(PATH, 1);
	make_file(OTHER_PATH, 1);
}

static void run_trap(struct trial *trial, const struct variant *variant)
{
	const char *path = trial_copy(trial) ? OTHER_PATH : PATH;
	long count;

	while ((count = trial_next(trial, 1)))
		while (count--)
			bench_expect("statx", statx(AT_FDCWD, path, 0, STATX_BASIC_STATS, results),
				     0);
}

static void trap_batch(long item)
{
	struct statx result;

	for (int i = 0; i < MAX_BATCH; i++)
		bench_expect("statx", statx(AT_FDCWD, PATH, 0, STATX_BASIC_STATS, &result), 0);
}

static void run_threads(struct trial *trial, const struct variant *variant)
{
	team_time_batches(trial, MAX_BATCH, trap_batch);
}

static memsc_idx post(long index)
{
	return memsc_prepare(SYS_statx, AT_FDCWD, PATH, 0, STATX_BASIC_STATS, &results[index]);
}

static void run_ring(struct trial *trial, const struct variant *variant)
{
	time_batches(trial, variant->parameter, post, 0);
}

static memsc_idx post_unordered(long index)
{
	return memsc_prepare_async(SYS_statx, AT_FDCWD, PATH, 0, STATX_BASIC_STATS,
				   &results[index]);
}

static void run_unordered(struct trial *trial, const struct variant *variant)
{
	time_batches(trial, variant->parameter, post_unordered, 0);
}

static void prepare_request(struct io_uring_sqe *request, long index)
{
	io_uring_prep_statx(request, AT_FDCWD, PATH, 0, STATX_BASIC_STATS, &results[index]);
}

static long batch;

static void time_uring(struct trial *trial, struct io_uring *ring)
{
	uring_time_batches(trial, ring, 1, batch, prepare_request, 0);
}

static void run_uring(struct trial *trial, const struct variant *variant)
{
	batch = variant->parameter;
	(batch > 1 ? uring_each_file_mode : uring_each_mode)(trial, 2 * MAX_BATCH, time_uring);
}

BENCHMARK(statx_benchmark) = {
	.name = "statx",
	.summary = "statx of one file, singly and in batches of 64",
	.operation = "call",
	.order = 20,
	.rounds = 11,
	.prepare = prepare,
	.variants = {
		{ "io_uring-1", run_uring, VARIANT_URING, 1 },
		{ "memsc-1", run_ring, VARIANT_RING, 1 },
		TRAP_VARIANTS(run_trap),
		{ "memsc-64", run_ring, VARIANT_RING, 64 },
		{ "unordered-64", run_unordered, VARIANT_RING, 64 },
		{ "io_uring-64", run_uring, VARIANT_URING, 64 },
		{ "threads", run_threads, VARIANT_TEAM },
	},
	.rows = {
		{ "memsc-1", "trap" },
		TRAP_ROWS("memsc-64"),
		{ "memsc-1", "io_uring-1", .with = { 1, 3 } },
		{ "memsc-64", "io_uring-64" },
		{ "unordered-64", "trap", .with = { 4, 3.5 } },
		{ "unordered-64", "io_uring-64", .with = { 4, 2 } },
		{ "unordered-64", "threads" },
	},
};
