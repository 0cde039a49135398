// SPDX-License-Identifier: MIT
/*
 * Every variant lists directories with plain traps, since io_uring has no getdents. Those with
 * rings stat one directory's files while they list the next.
 */
#include <dirent.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "batch.h"
#include "team.h"
#include "uring.h"

#define ROOT "tree"
#define DIRECTORIES bench_span(500)
#define FILES 100
#define SIZE 1
#define UNORDERED 1

static struct listing {
	int fd;
	int count, unfinished;
	const char *names[FILES];
	struct statx results[FILES];
	memsc_idx calls[FILES];
	_Alignas(8) char entries[32768];
} listings[2];

struct method {
	void (*start)(struct listing *listing);
	void (*finish)(struct listing *listing);
};

static struct io_uring *uring;

static void prepare(void)
{
	make_tree(ROOT, DIRECTORIES, FILES, SIZE);
}

static void list(struct listing *listing, int parent, const char *name)
{
	long size = 0, more;

	listing->fd = openat(parent, name, O_RDONLY | O_DIRECTORY);
	while ((more = getdents64(listing->fd, listing->entries + size,
				  sizeof(listing->entries) - size)) > 0)
		size += more;
	if (more < 0)
		die_errno(name);
	listing->count = 0;
	for (long at = 0; at < size;) {
		const struct dirent64 *entry = (void *)&listing->entries[at];

		if (entry->d_type != DT_DIR && listing->count < FILES)
			listing->names[listing->count++] = entry->d_name;
		at += entry->d_reclen;
	}
}

/* Returns the bytes in the directory's files. */
static long finish(const struct method *method, struct listing *listing)
{
	long bytes = 0;

	if (!listing->count)
		return 0;
	method->finish(listing);
	for (int i = 0; i < listing->count; i++) {
		bytes += (long)listing->results[i].stx_size;
		listing->results[i].stx_size = 0;
	}
	listing->count = 0;
	close(listing->fd);
	return bytes;
}

static void time_walk(struct trial *trial, const struct method *method)
{
	const struct dirent *entry;
	long bytes = 0;
	int turn = 0;
	DIR *root;

	trial_start(trial);
	root = opendir(ROOT);
	if (!root)
		die_errno(ROOT);
	while ((entry = readdir(root))) {
		if (entry->d_name[0] == '.')
			continue;
		list(&listings[turn], dirfd(root), entry->d_name);
		method->start(&listings[turn]);
		turn = !turn;
		bytes += finish(method, &listings[turn]);
	}
	bytes += finish(method, &listings[!turn]);
	closedir(root);
	trial_stop(trial, DIRECTORIES * FILES);
	bench_expect("the sum of the sizes", bytes, DIRECTORIES * FILES * SIZE);
}

static void trap_start(struct listing *listing)
{
	for (int i = 0; i < listing->count; i++)
		bench_expect("statx",
			     statx(listing->fd, listing->names[i], AT_SYMLINK_NOFOLLOW,
				   STATX_BASIC_STATS, &listing->results[i]),
			     0);
}

static void trap_finish(struct listing *listing)
{
}

static void run_trap(struct trial *trial, const struct variant *variant)
{
	time_walk(trial, &(struct method){ trap_start, trap_finish });
}

static struct {
	int root;
	struct dirent **directories;
	atomic_long bytes;
} walk;

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static void visit(long item)
{
	struct listing listing;

	list(&listing, walk.root, walk.directories[item]->d_name);
	trap_start(&listing);
	walk.bytes += finish(&(struct method){ trap_start, trap_finish }, &listing);
}

/* Each thread takes whole directories. */
static void run_threads(struct trial *trial, const struct variant *variant)
{
	int count;

	team_start();
	trial_start(trial);
	walk.root = open(ROOT, O_RDONLY | O_DIRECTORY);
	count = scandir(ROOT, &walk.directories, is_visible, NULL);
	team_run(count, visit);
	trial_stop(trial, DIRECTORIES * FILES);
	bench_expect("the sum of the sizes", walk.bytes, DIRECTORIES * FILES * SIZE);
}

static memsc_idx (*prepare_call)(int sysno, ...);

static void ring_start(struct listing *listing)
{
	for (int i = 0; i < listing->count; i++)
		listing->calls[i] =
			prepare_call(SYS_statx, listing->fd, listing->names[i], AT_SYMLINK_NOFOLLOW,
				     STATX_BASIC_STATS, &listing->results[i]);
	memsc_submit();
}

static void ring_finish(struct listing *listing)
{
	memsc_wait_for(listing->calls[listing->count - 1], MEMSC_FOREVER);
	for (int i = 0; i < listing->count; i++)
		bench_expect("statx", memsc_retval(listing->calls[i]), 0);
}

static void run_ring(struct trial *trial, const struct variant *variant)
{
	prepare_call = variant->parameter == UNORDERED ? memsc_prepare_async : memsc_prepare;
	bench_expect("memsc_reserve", memsc_reserve(2 * FILES), 0);
	time_walk(trial, &(struct method){ ring_start, ring_finish });
}

static void uring_start(struct listing *listing)
{
	for (int i = 0; i < listing->count; i++) {
		struct io_uring_sqe *request = uring_request(uring);

		io_uring_prep_statx(request, listing->fd, listing->names[i], AT_SYMLINK_NOFOLLOW,
				    STATX_BASIC_STATS, &listing->results[i]);
		io_uring_sqe_set_data(request, listing);
	}
	listing->unfinished = listing->count;
	io_uring_submit(uring);
}

static void uring_finish(struct listing *listing)
{
	while (listing->unfinished) {
		struct io_uring_cqe *completion;
		unsigned int head, seen = 0;

		uring_await(uring, listing->unfinished);
		io_uring_for_each_cqe(uring, head, completion) {
			bench_expect("io_uring's statx", completion->res, 0);
			((struct listing *)io_uring_cqe_get_data(completion))->unfinished--;
			seen++;
		}
		io_uring_cq_advance(uring, seen);
	}
}

static void time_uring(struct trial *trial, struct io_uring *ring)
{
	uring = ring;
	time_walk(trial, &(struct method){ uring_start, uring_finish });
}

static void run_uring(struct trial *trial, const struct variant *variant)
{
	uring_each_file_mode(trial, 256, time_uring);
}

BENCHMARK(tree_benchmark) = {
	.name = "tree",
	.summary = "list and stat a tree with 100 files in each directory",
	.operation = "file",
	.order = 200,
	.prepare = prepare,
	.variants = {
		TRAP_VARIANTS(run_trap),
		{ "memsc", run_ring, VARIANT_RING },
		{ "unordered", run_ring, VARIANT_RING, UNORDERED },
		{ "io_uring", run_uring, VARIANT_URING },
		{ "threads", run_threads, VARIANT_TEAM },
	},
	.rows = {
		TRAP_ROWS("memsc"),
		{ "memsc", "io_uring" },
		{ "unordered", "trap", .with = { 4, 3 } },
		{ "unordered", "io_uring", .with = { 4, 2 } },
		{ "unordered", "threads" },
	},
};
