// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "batch.h"
#include "sqpoll.h"

#define PATH "file"
#define BLOCK 512L

static _Alignas(4096) char blocks[MAX_BATCH][BLOCK];
static int fd;

static void prepare(void)
{
	make_file(PATH, sizeof(blocks));
	fd = open(PATH, O_RDONLY);
	if (fd < 0)
		die_errno(PATH);
}

static void run_trap(struct trial *trial, const struct variant *variant)
{
	long count;

	while ((count = trial_next(trial, 1)))
		while (count--)
			bench_expect("pread", pread(fd, blocks[0], BLOCK, 0), BLOCK);
}

static memsc_idx post(long index)
{
	return memsc_add(SYS_pread64, fd, blocks[index], BLOCK, index * BLOCK);
}

static void run_ring(struct trial *trial, const struct variant *variant)
{
	time_batches(trial, variant->parameter, post, BLOCK);
}

static void prepare_request(struct io_uring_sqe *request, long index)
{
	io_uring_prep_read_fixed(request, 0, blocks[index], BLOCK, index * BLOCK, 0);
	io_uring_sqe_set_flags(request, IOSQE_FIXED_FILE);
}

static void run_sqpoll(struct trial *trial, const struct variant *variant)
{
	struct iovec buffer = { blocks, sizeof(blocks) };
	struct io_uring ring;
	int error;

	sqpoll_init(trial, &ring, 2 * MAX_BATCH);
	error = io_uring_register_files(&ring, &fd, 1) ?:
							 io_uring_register_buffers(&ring, &buffer, 1);
	if (error)
		trial_skip(trial, "io_uring cannot register a file and a buffer: %s",
			   strerror(-error));
	sqpoll_time(trial, &ring, variant->parameter, prepare_request, BLOCK);
}

BENCHMARK(pread_benchmark) = {
	.name = "pread",
	.summary = "512-byte pread, singly and in batches of 64",
	.operation = "call",
	.order = 30,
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
