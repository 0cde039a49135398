// SPDX-License-Identifier: MIT
/* There is no fstat in the chain, because io_uring lacks it and hands statx to a second thread. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "batch.h"
#include "team.h"
#include "uring.h"

#define ROOT "files"
#define FILES bench_span(10000)
#define SIZE 512
/* Chains in flight. Half of them are renewed at a time, while the other half runs. */
#define LANES 64
#define STEPS 3

static struct chain_lane {
	char name[24];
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

static struct chain_lane *aim(struct chain_lane *lane, long file)
{
	snprintf(lane->name, sizeof(lane->name), "%ld", file);
	return lane;
}

static void trap_chain(struct chain_lane *lane)
{
	int fd = openat(directory, lane->name, O_RDONLY);

	bench_expect("read", read(fd, lane->data, sizeof(lane->data)), SIZE);
	bench_expect("close", close(fd), 0);
}

static void run_trap(struct trial *trial, const struct variant *variant)
{
	long files = FILES;

	trial_start(trial);
	for (long file = 0; file < files; file++)
		trap_chain(aim(lanes, trial_copy(trial) ? files - 1 - file : file));
	trial_stop(trial, files);
}

static void read_file(long file)
{
	struct chain_lane lane;

	trap_chain(aim(&lane, file));
}

static void run_threads(struct trial *trial, const struct variant *variant)
{
	team_start();
	trial_start(trial);
	team_run(FILES, read_file);
	trial_stop(trial, FILES);
}

static void post_chain(struct chain_lane *lane)
{
	const unsigned int fd = MEMSC_STEP_REF(0);
	const struct memsc_step steps[STEPS] = {
		{ SYS_openat, 0, { directory, (long)lane->name, O_RDONLY } },
		{ SYS_read, fd, { 0, (long)lane->data, sizeof(lane->data) } },
		{ SYS_close, fd | MEMSC_STEP_CLEANUP, { 0 } },
	};

	lane->chain = memsc_prepare_chain(steps, STEPS, MEMSC_FOREVER);
}

static void run_ring(struct trial *trial, const struct variant *variant)
{
	long files = FILES;

	bench_expect("memsc_reserve", memsc_reserve(LANES * STEPS), 0);
	trial_start(trial);
	for (long file = 0; file < files + LANES; file++) {
		struct chain_lane *lane = &lanes[file % LANES];

		if (file >= LANES) {
			if (file % (LANES / 2) == 0) {
				memsc_submit();
				memsc_wait_for(lane[LANES / 2 - 1].chain, MEMSC_FOREVER);
			}
			bench_expect("a chain", memsc_retval(lane->chain), SIZE);
		}
		if (file < files)
			post_chain(aim(lane, file));
	}
	trial_stop(trial, files);
}

/*
 * A linked request can use an earlier one's file only as a direct descriptor. A hard link survives
 * the short read.
 */
static void link_requests(struct io_uring *ring, struct chain_lane *lane)
{
	unsigned int index = lane - lanes;
	struct io_uring_sqe *requests[STEPS];

	while (io_uring_sq_space_left(ring) < STEPS)
		io_uring_submit(ring);
	for (int step = 0; step < STEPS; step++)
		requests[step] = io_uring_get_sqe(ring);
	io_uring_prep_openat_direct(requests[0], directory, lane->name, O_RDONLY, 0, index);
	io_uring_prep_read(requests[1], (int)index, lane->data, sizeof(lane->data), 0);
	io_uring_prep_close_direct(requests[2], index);
	io_uring_sqe_set_flags(requests[0], IOSQE_IO_LINK | uring_file_flags);
	io_uring_sqe_set_flags(requests[1], IOSQE_IO_HARDLINK | IOSQE_FIXED_FILE);
	for (int step = 0; step < STEPS; step++)
		io_uring_sqe_set_data64(requests[step], index * STEPS + step);
}

/* Renews the lanes whose chains have ended. Returns how many fewer requests are outstanding. */
static long renew(struct io_uring *ring, long *posted, long files)
{
	struct io_uring_cqe *completion;
	unsigned int head, seen = 0;
	long before = *posted;

	io_uring_for_each_cqe(ring, head, completion) {
		struct chain_lane *lane = &lanes[completion->user_data / STEPS];
		int step = completion->user_data % STEPS;

		bench_expect("a linked request", completion->res, step == 1 ? SIZE : 0);
		seen++;
		if (step == STEPS - 1 && *posted < files)
			link_requests(ring, aim(lane, (*posted)++));
	}
	io_uring_cq_advance(ring, seen);
	return seen - (*posted - before) * STEPS;
}

/* A lane keeps to one of the @count rings. With several, the caller polls them in turn. */
static void time_rings(struct trial *trial, struct io_uring *rings, int count)
{
	long files = FILES, posted = 0, outstanding = 0;

	for (int i = 0; i < count; i++) {
		int error = io_uring_register_files_sparse(&rings[i], LANES);

		if (error)
			trial_skip(trial, "io_uring has no direct descriptors: %s",
				   strerror(-error));
	}
	trial_start(trial);
	for (; posted < files && posted < LANES; posted++, outstanding += STEPS)
		link_requests(&rings[posted % count], aim(&lanes[posted], posted));
	for (int i = 0; outstanding; i = (i + 1) % count) {
		if (count == 1)
			uring_await(rings, (outstanding + 1) / 2);
		else
			io_uring_submit(&rings[i]);
		outstanding -= renew(&rings[i], &posted, files);
	}
	trial_stop(trial, files);
}

static void time_uring(struct trial *trial, struct io_uring *ring)
{
	time_rings(trial, ring, 1);
}

static void run_uring(struct trial *trial, const struct variant *variant)
{
	uring_require_inline_reads(trial, ROOT "/0");
	uring_each_file_mode(trial, LANES * STEPS, time_uring);
}

static void run_urings(struct trial *trial, const struct variant *variant)
{
	struct io_uring *rings;
	int count;

	uring_require_inline_reads(trial, ROOT "/0");
	count = uring_ring_per_core(trial, LANES * STEPS, &rings);
	time_rings(trial, rings, count);
}

BENCHMARK(chains_benchmark) = {
	.name = "chains",
	.summary = "open, read and close small cached files, chained",
	.operation = "file",
	.order = 210,
	.on_disk = true,
	.prepare = prepare,
	.variants = {
		TRAP_VARIANTS(run_trap),
		{ "memsc", run_ring, VARIANT_RING },
		{ "io_uring", run_uring, VARIANT_URING },
		{ "io_urings", run_urings, VARIANT_URINGS },
		{ "threads", run_threads, VARIANT_TEAM },
	},
	.rows = {
		{ "memsc", "trap", .with = { 4, 3 } },
		{ "memsc", "trap-2-cores" },
		{ "memsc", "io_uring", .with = { 4, 2 } },
		{ "memsc", "io_urings" },
		{ "memsc", "threads" },
	},
};
