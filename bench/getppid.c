// SPDX-License-Identifier: MIT
/* The cheapest call there is, so all of its time is the cost of getting to the kernel and back. */
#include <unistd.h>

#include "batch.h"
#include "uring.h"

static void run_trap(struct trial *trial, const struct variant *variant)
{
	long parent = getppid(), count;

	while ((count = trial_next(trial, 1)))
		while (count--)
			bench_expect("getppid", getppid(), parent);
}

static void run_ring(struct trial *trial, const struct variant *variant)
{
	time_batches(trial, variant->parameter, post_getppid, getppid());
}

/* io_uring has no getppid, and so gets to do nothing at all. */
static void prepare_nop(struct io_uring_sqe *request, long index)
{
	io_uring_prep_nop(request);
}

static long batch;

static void time_uring(struct trial *trial, struct io_uring *ring)
{
	uring_time_batches(trial, ring, 1, batch, prepare_nop, 0);
}

static void run_uring(struct trial *trial, const struct variant *variant)
{
	batch = variant->parameter;
	uring_each_mode(trial, 2 * MAX_BATCH, time_uring);
}

BENCHMARK(getppid_benchmark) = {
	.name = "getppid",
	.summary = "getppid in batches of 1 to 64; NOP for io_uring",
	.operation = "call",
	.order = 10,
	.rounds = 11,
	.variants = {
		{ "io_uring-1", run_uring, VARIANT_URING, 1 },
		{ "memsc-4", run_ring, VARIANT_RING, 4 },
		{ "memsc-2", run_ring, VARIANT_RING, 2 },
		{ "memsc-1", run_ring, VARIANT_RING, 1 },
		TRAP_VARIANTS(run_trap),
		{ "memsc-64", run_ring, VARIANT_RING, 64 },
		{ "io_uring-64", run_uring, VARIANT_URING, 64 },
		{ "memsc-32", run_ring, VARIANT_RING, 32 },
		{ "memsc-16", run_ring, VARIANT_RING, 16 },
		{ "memsc-8", run_ring, VARIANT_RING, 8 },
	},
	.rows = {
		{ "memsc-1", "trap", .min_speedup = 0.8 },
		{ "memsc-2", "trap" },
		{ "memsc-4", "trap" },
		{ "memsc-8", "trap" },
		{ "memsc-16", "trap" },
		{ "memsc-32", "trap" },
		{ "memsc-64", "trap", .min_speedup = 1.5 },
		{ "memsc-64", "trap-2-cores" },
		{ "memsc-1", "io_uring-1" },
		{ "memsc-64", "io_uring-64", .min_speedup = 1.1 },
	},
};
