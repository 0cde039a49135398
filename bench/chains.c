// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "batch.h"
#include "uring.h"

#define ROOT "files"
#define FILES bench_size(10000)
#define SIZE 512
/* Chains in flight. Half of them are renewed at a time, while the other half runs. */
#define LANES 64
#define STEPS 4

static struct lane {
	char name[24];
	struct stat status;
	struct statx extended;
	memsc_idx chain;
	char data[2 * SIZE];
} lanes[LANES];

static int directory;

static void prepare(void)
{
	make_directory(ROOT, FILES, SIZE);
	directory = open(ROOT, O_RDONLY | O_DIRECTORY);
	if (directory < 0)
		die_errno(ROOT);
}

static struct lane *aim(struct lane *lane, long file)
{
	snprintf(lane->name, sizeof(lane->name), "%ld", file);
	lane->status.st_size = 0;
	lane->extended.stx_size = 0;
	return lane;
}

static void run_trap(struct trial *trial, const struct variant *variant)
{
	long files = FILES;

	trial_start(trial);
	for (long file = 0; file < files; file++) {
		struct lane *lane = aim(lanes, file);
		int fd = openat(directory, lane->name, O_RDONLY);

		/* glibc's fstat() makes the slower newfstatat. */
		bench_expect("fstat", syscall(SYS_fstat, fd, &lane->status), 0);
		bench_expect("read", read(fd, lane->data, sizeof(lane->data)), SIZE);
		bench_expect("close", close(fd), 0);
		bench_expect("the size", lane->status.st_size, SIZE);
	}
	trial_stop(trial, files);
}

static void post_chain(struct lane *lane)
{
	const unsigned int fd = MEMSC_STEP_REF(0);
	const struct memsc_step steps[STEPS] = {
		{ SYS_openat, 0, { directory, (long)lane->name, O_RDONLY } },
		{ SYS_fstat, fd, { 0, (long)&lane->status } },
		{ SYS_read, fd, { 0, (long)lane->data, sizeof(lane->data) } },
		{ SYS_close, fd | MEMSC_STEP_CLEANUP, { 0 } },
	};

	lane->chain = memsc_add_chain(steps, STEPS, MEMSC_FOREVER);
}

static void run_ring(struct trial *trial, const struct variant *variant)
{
	long files = FILES;

	bench_expect("memsc_reserve", memsc_reserve(LANES * STEPS), 0);
	trial_start(trial);
	for (long file = 0; file < files + LANES; file++) {
		struct lane *lane = &lanes[file % LANES];

		if (file >= LANES) {
			if (file % (LANES / 2) == 0)
				memsc_wait_for(lane[LANES / 2 - 1].chain, MEMSC_FOREVER);
			bench_expect("a chain", memsc_retval(lane->chain), SIZE);
			bench_expect("the size", lane->status.st_size, SIZE);
		}
		if (file < files)
			post_chain(aim(lane, file));
	}
	trial_stop(trial, files);
}

/*
 * A linked request can use an earlier one's file only as a direct descriptor, and statx does not
 * take those, so it goes by name. A hard link survives the short read.
 */
static void link_requests(struct io_uring *ring, struct lane *lane)
{
	unsigned int index = lane - lanes;
	struct io_uring_sqe *requests[STEPS];

	while (io_uring_sq_space_left(ring) < STEPS)
		io_uring_submit(ring);
	for (int step = 0; step < STEPS; step++)
		requests[step] = io_uring_get_sqe(ring);
	io_uring_prep_openat_direct(requests[0], directory, lane->name, O_RDONLY, 0, index);
	io_uring_prep_statx(requests[1], directory, lane->name, 0, STATX_BASIC_STATS,
			    &lane->extended);
	io_uring_prep_read(requests[2], (int)index, lane->data, sizeof(lane->data), 0);
	io_uring_prep_close_direct(requests[3], index);
	io_uring_sqe_set_flags(requests[0], IOSQE_IO_LINK);
	io_uring_sqe_set_flags(requests[1], IOSQE_IO_LINK);
	io_uring_sqe_set_flags(requests[2], IOSQE_IO_HARDLINK | IOSQE_FIXED_FILE);
	for (int step = 0; step < STEPS; step++)
		io_uring_sqe_set_data64(requests[step], index * STEPS + step);
}

static void time_uring(struct trial *trial, struct io_uring *ring)
{
	long files = FILES, posted = 0, outstanding = 0;
	int error = io_uring_register_files_sparse(ring, LANES);

	if (error)
		trial_skip(trial, "io_uring has no direct descriptors: %s", strerror(-error));
	trial_start(trial);
	for (; posted < files && posted < LANES; posted++, outstanding += STEPS)
		link_requests(ring, aim(&lanes[posted], posted));
	while (outstanding) {
		struct io_uring_cqe *completion;
		unsigned int head, seen = 0;

		uring_await(ring, (outstanding + 1) / 2);
		io_uring_for_each_cqe(ring, head, completion) {
			struct lane *lane = &lanes[completion->user_data / STEPS];
			int step = completion->user_data % STEPS;

			bench_expect("a linked request", completion->res, step == 2 ? SIZE : 0);
			seen++;
			if (step < STEPS - 1)
				continue;
			bench_expect("the size", (long)lane->extended.stx_size, SIZE);
			if (posted < files) {
				link_requests(ring, aim(lane, posted++));
				outstanding += STEPS;
			}
		}
		io_uring_cq_advance(ring, seen);
		outstanding -= seen;
	}
	trial_stop(trial, files);
}

static void run_uring(struct trial *trial, const struct variant *variant)
{
	uring_each_mode(trial, LANES * STEPS, time_uring);
}

BENCHMARK(chains_benchmark) = {
	.name = "chains",
	.summary = "open, fstat, read and close 10,000 small files, chained",
	.operation = "file",
	.order = 210,
	.prepare = prepare,
	.variants = {
		{ "trap", run_trap, VARIANT_NATIVE },
		{ "memsc", run_ring, VARIANT_RING },
		/* Its helper threads would inherit a pinned caller's one CPU. */
		{ "io_uring", run_uring, VARIANT_UNPINNED },
	},
	.rows = {
		{ "memsc", "trap" },
		{ "memsc", "io_uring" },
	},
};
