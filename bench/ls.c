// SPDX-License-Identifier: MIT
#include "bench.h"
#include "layout.h"

#define FILES 15000
#define DIRECTORIES 150

static const struct command busybox_ls = { LAYOUT_BUSYBOX, { "busybox", "ls", "-l", "files" } };
static const struct command coreutils_ls = { NULL, { "ls", "-lR", "files" } };

static void prepare_directory(void)
{
	make_directory("files", bench_size(FILES), 0);
}

static void prepare_tree(void)
{
	make_tree("files", bench_size(DIRECTORIES), FILES / DIRECTORIES, 0);
}

BENCHMARK(busybox_ls_benchmark) = {
	.name = "busybox-ls",
	.summary = "ls -l on musl: 15,000 files",
	.operation = "run",
	.order = 60,
	.prepare = prepare_directory,
	.variants = { COMMAND_VARIANTS("", &busybox_ls) },
	.rows = { { "memsc", "native", 1 / 1.15, 0.95 } },
};

BENCHMARK(ls_benchmark) = {
	.name = "ls",
	.summary = "ls -lR on glibc: 15,000 files in 150 directories",
	.operation = "run",
	.order = 150,
	.prepare = prepare_tree,
	.variants = { COMMAND_VARIANTS("", &coreutils_ls) },
	.rows = { { "memsc", "native", 1 / 1.2, 0.95 } },
};
