// SPDX-License-Identifier: MIT
/*
 * dd does nothing but make calls. Between devices they are as cheap as I/O gets, which is the
 * worst case for memsc.
 */
#include <stdio.h>

#include "bench.h"
#include "layout.h"

#define BLOCKS 100000

static char count[32];

#define ARGUMENTS "if=/dev/zero", "of=/dev/null", "bs=512", count, "status=none"

static const struct command busybox = { LAYOUT_BUSYBOX, { "busybox", "dd", ARGUMENTS } };
static const struct command coreutils = { NULL, { "dd", ARGUMENTS } };

static void prepare(void)
{
	snprintf(count, sizeof(count), "count=%ld", bench_size(BLOCKS));
}

BENCHMARK(dd_benchmark) = {
	.name = "dd",
	.summary = "dd bs=512 on glibc: 100,000 blocks from /dev/zero to /dev/null",
	.operation = "run",
	.order = 140,
	.simulated_rounds = 2,
	.prepare = prepare,
	.variants = { COMMAND_VARIANTS("", &coreutils), COMMAND_FORWARDED(&coreutils) },
	.rows = { COMMAND_ROW, { "memsc-always", "native" } },
};

BENCHMARK(busybox_dd_benchmark) = {
	.name = "busybox-dd",
	.summary = "dd bs=512 on musl: 100,000 blocks from /dev/zero to /dev/null",
	.operation = "run",
	.order = 145,
	.simulated_rounds = 2,
	.prepare = prepare,
	.variants = { COMMAND_VARIANTS("", &busybox) },
	.rows = { COMMAND_ROW },
};
