// SPDX-License-Identifier: MIT
#include "bench.h"

#define DIRECTORIES 50
#define FILES 100

static const struct command ls = { NULL, { "ls", "-lR", "files" } };

static void prepare(void)
{
	make_tree("files", bench_size(DIRECTORIES), FILES, 0);
}

BENCHMARK(ls_benchmark) = {
	.name = "ls",
	.summary = "ls -lR on glibc: 5,000 files in 50 directories",
	.operation = "run",
	.order = 150,
	.simulated_rounds = 2,
	.prepare = prepare,
	.variants = { COMMAND_VARIANTS("", &ls), COMMAND_FORWARDED(&ls) },
	.rows = { COMMAND_ROW, { "memsc-always", "native" } },
};
