// SPDX-License-Identifier: MIT
#include "bench.h"

#define DIRECTORIES 30
#define FILES 100
#define FILE_SIZE 2048

/* Given /dev/null as its archive, tar would not read the files. */
static const struct command tar = { NULL, { "tar", "cf", "archive", "files" } };

static void prepare(void)
{
	make_tree("files", bench_size(DIRECTORIES), FILES, FILE_SIZE);
}

BENCHMARK(tar_benchmark) = {
	.name = "tar",
	.summary = "tar cf on glibc: 3,000 files of 2 KiB",
	.operation = "run",
	.order = 160,
	.simulated_rounds = 2,
	.prepare = prepare,
	.variants = { COMMAND_VARIANTS("", &tar) },
	.rows = { COMMAND_ROW },
};
