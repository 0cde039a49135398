// SPDX-License-Identifier: MIT
/* Every variant reads the file's 64 blocks in turn, each into its own buffer. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "batch.h"
#include "team.h"
#include "uring.h"

#define PATH "file"
/* Two cores that read the same pages would contend for them. */
#define OTHER_PATH "other"
#define BLOCK 512L

static _Alignas(4096) char blocks[MAX_BATCH][BLOCK];
static int fd;

static void prepare(void)
{
	make_file(PATH, sizeof(blocks));
	make_file(OTHER_PATH, sizeof(blocks));
	fd = open(PATH, O_RDONLY);
	if (fd < 0)
		die_errno(PATH);
}

static void run_trap(struct trial *trial, const struct variant *variant)
{
	int own = trial_copy(trial) ? open(OTHER_PATH, O_RDONLY) : fd;
	long count;

	while ((count = trial_next(trial, MAX_BATCH)))
		for (; count; count -= MAX_BATCH)
			for (long i = 0; i < MAX_BATCH; i++)
				bench_expect("pread", pread(own, blocks[i], BLOCK, i * BLOCK),
					     BLOCK);
}

static void trap_batch(long item)
{
	_Alignas(64) char own[MAX_BATCH][BLOCK];

	for (long i = 0; i < MAX_BATCH; i++)
		bench_expect("pread", pread(fd, own[i], BLOCK, i * BLOCK), BLOCK);
}

static void run_threads(struct trial *trial, const struct variant *variant)
{
	team_time_batches(trial, MAX_BATCH, trap_batch);
}

static long next_block;

static memsc_idx post(long index)
{
	long block = next_block++ & (MAX_BATCH - 1);

	return memsc_prepare(SYS_pread64, fd, blocks[block], BLOCK, block * BLOCK);
}

static void run_ring(struct trial *trial, const struct variant *variant)
{
	time_batches(trial, variant->parameter, post, BLOCK);
}

static memsc_idx post_unordered(long index)
{
	long block = next_block++ & (MAX_BATCH - 1);

	return memsc_prepare_async(SYS_pread64, fd, blocks[block], BLOCK, block * BLOCK);
}

static void run_unordered(struct trial *trial, const struct variant *variant)
{
	time_batches(trial, variant->parameter, post_unordered, BLOCK);
}

static void prepare_request(struct io_uring_sqe *request, long index)
{
	long block = next_block++ & (MAX_BATCH - 1);

	io_uring_prep_read_fixed(request, 0, blocks[block], BLOCK, block * BLOCK, 0);
	io_uring_sqe_set_flags(request, IOSQE_FIXED_FILE);
}

static long batch;

static void register_with(struct trial *trial, struct io_uring *ring)
{
	struct iovec buffer = { blocks, sizeof(blocks) };
	int error = io_uring_register_files(ring, &fd, 1);

	if (!error)
		error = io_uring_register_buffers(ring, &buffer, 1);
	if (error)
		trial_skip(trial, "io_uring cannot register a file and a buffer: %s",
			   strerror(-error));
}

static void time_uring(struct trial *trial, struct io_uring *ring)
{
	register_with(trial, ring);
	uring_time_batches(trial, ring, 1, batch, prepare_request, BLOCK);
}

static void run_uring(struct trial *trial, const struct variant *variant)
{
	uring_require_inline_reads(trial, PATH);
	batch = variant->parameter;
	(batch > 1 ? uring_each_file_mode : uring_each_mode)(trial, 2 * MAX_BATCH, time_uring);
}

static void run_urings(struct trial *trial, const struct variant *variant)
{
	struct io_uring *rings;
	int count;

	uring_require_inline_reads(trial, PATH);
	count = uring_ring_per_core(trial, 2 * MAX_BATCH, &rings);
	for (int i = 0; i < count; i++)
		register_with(trial, &rings[i]);
	uring_time_batches(trial, rings, count, MAX_BATCH, prepare_request, BLOCK);
}

BENCHMARK(pread_benchmark) = {
	.name = "pread",
	.summary = "512-byte pread of a cached file, singly and in batches of 64",
	.operation = "call",
	.order = 30,
	.rounds = 11,
	.on_disk = true,
	.prepare = prepare,
	.variants = {
		{ "io_uring-1", run_uring, VARIANT_URING, 1 },
		{ "memsc-1", run_ring, VARIANT_RING, 1 },
		TRAP_VARIANTS(run_trap),
		{ "memsc-64", run_ring, VARIANT_RING, 64 },
		{ "unordered-64", run_unordered, VARIANT_RING, 64 },
		{ "io_uring-64", run_uring, VARIANT_URING, 64 },
		{ "io_urings", run_urings, VARIANT_URINGS },
		{ "threads", run_threads, VARIANT_TEAM },
	},
	.rows = {
		{ "memsc-1", "trap" },
		TRAP_ROWS("memsc-64"),
		{ "memsc-1", "io_uring-1" },
		{ "memsc-64", "io_uring-64" },
		{ "unordered-64", "trap", .with = { 4, 2.5 } },
		{ "unordered-64", "io_uring-64", .with = { 4, 2 } },
		{ "unordered-64", "io_urings" },
		{ "unordered-64", "threads" },
	},
};
