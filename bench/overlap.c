// SPDX-License-Identifier: MIT
/* A program that reads a chunk of a file and then computes for as long as the reading took. */
#include <fcntl.h>
#include <unistd.h>

#include "batch.h"

#define PATH "file"
/* Two cores that read the same pages would contend for them. */
#define OTHER_PATH "other"
#define BLOCK 4096L
#define BLOCKS 16
#define CALIBRATIONS 31
#define SIMULATED_CALIBRATIONS 3
#define CALIBRATION_CHUNKS 16
#define CALIBRATION_STEPS 200000

static _Alignas(4096) char chunks[2][BLOCKS][BLOCK];
static long steps;
static int fd;

/* Each step depends on the one before, so its time does not vary with what surrounds it. */
static __attribute__((noinline)) void compute(char chunk[BLOCKS][BLOCK], long count)
{
	uint64_t hash = 0;

	for (int i = 0; i < BLOCKS; i++)
		hash += chunk[i][0];
	while (count--)
		hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15;
	__asm__ __volatile__("" : : "r"(hash));
}

static void read_chunk(char chunk[BLOCKS][BLOCK])
{
	for (long i = 0; i < BLOCKS; i++)
		bench_expect("pread", pread(fd, chunk[i], BLOCK, i * BLOCK), BLOCK);
}

static void prepare(void)
{
	int count = machine.simulated ? SIMULATED_CALIBRATIONS : CALIBRATIONS;
	double estimates[CALIBRATIONS];

	make_file(PATH, sizeof(chunks[0]));
	make_file(OTHER_PATH, sizeof(chunks[0]));
	fd = open(PATH, O_RDONLY);
	if (fd < 0)
		die_errno(PATH);
	for (int i = 0; i < count; i++) {
		int64_t start = bench_now(), middle;

		for (int chunk = 0; chunk < CALIBRATION_CHUNKS; chunk++)
			read_chunk(chunks[0]);
		middle = bench_now();
		compute(chunks[0], CALIBRATION_STEPS);
		estimates[i] = (double)(middle - start) / CALIBRATION_CHUNKS * CALIBRATION_STEPS /
			       (double)(bench_now() - middle);
	}
	steps = (long)bench_median(estimates, count);
}

static void run_trap(struct trial *trial, const struct variant *variant)
{
	long count;

	if (trial_copy(trial))
		fd = open(OTHER_PATH, O_RDONLY);
	while ((count = trial_next(trial, 1))) {
		while (count--) {
			read_chunk(chunks[0]);
			compute(chunks[0], steps);
		}
	}
}

/* Computes on one chunk while the next is being read. */
static void run_ring(struct trial *trial, const struct variant *variant)
{
	memsc_idx calls[BLOCKS];
	int filling = 0;
	long count;

	while ((count = trial_next(trial, 1))) {
		for (; count--; filling = !filling) {
			for (long i = 0; i < BLOCKS; i++)
				calls[i] = memsc_add(SYS_pread64, fd, chunks[filling][i], BLOCK,
						     i * BLOCK);
			compute(chunks[!filling], steps);
			for (long i = 0; i < BLOCKS; i++)
				bench_expect("pread", memsc_retval(calls[i]), BLOCK);
		}
	}
}

BENCHMARK(overlap_benchmark) = {
	.name = "overlap",
	.summary = "16 preads of 4 KiB, and as much computing",
	.operation = "chunk",
	.order = 40,
	.rounds = 11,
	.prepare = prepare,
	.variants = {
		TRAP_VARIANTS(run_trap),
		{ "memsc", run_ring, VARIANT_RING },
	},
	.rows = { TRAP_ROWS("memsc") },
};
