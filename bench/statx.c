// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <sys/stat.h>

#include "batch.h"
#include "sqpoll.h"

#define PATH "file"

static struct statx results[MAX_BATCH];

static void prepare(void)
{
	make_file(PATH, 1);
}

static void run_trap(struct trial *trial, const struct variant *variant)
{
	long count;

	while ((count = trial_next(trial, 1)))
		while (count--)
			bench_expect("statx", statx(AT_FDCWD, PATH, 0, STATX_BASIC_STATS, results),
				     0);
}

static memsc_idx post(long index)
{
	return memsc_add(SYS_statx, AT_FDCWD, PATH, 0, STATX_BASIC_STATS, &results[index]);
}

static void run_ring(struct trial *trial, const struct variant *variant)
{
	time_batches(trial, variant->parameter, post, 0);
}

static void prepare_request(struct io_uring_sqe *request, long index)
{
	io_uring_prep_statx(request, AT_FDCWD, PATH, 0, STATX_BASIC_STATS, &results[index]);
}

static void run_sqpoll(struct trial *trial, const struct variant *variant)
{
	struct io_uring ring;

	sqpoll_init(trial, &ring, 2 * MAX_BATCH);
	sqpoll_time(trial, &ring, variant->parameter, prepare_request, 0);
}

BENCHMARK(statx_benchmark) = {
	.name = "statx",
	.summary = "statx of one file, singly and in batches of 64",
	.operation = "call",
	.order = 20,
	.rounds = 11,
	.prepare = prepare,
	.variants = {
		{ "sqpoll-1", run_sqpoll, VARIANT_TWO_CPUS, 1 },
		{ "memsc-1", run_ring, VARIANT_RING, 1 },
		{ "trap", run_trap, VARIANT_NATIVE },
		{ "memsc-64", run_ring, VARIANT_RING, 64 },
		{ "sqpoll-64", run_sqpoll, VARIANT_TWO_CPUS, 64 },
	},
	.rows = {
		{ "memsc-1", "trap" },
		{ "memsc-64", "trap" },
		{ "memsc-1", "sqpoll-1" },
		{ "memsc-64", "sqpoll-64" },
	},
};
