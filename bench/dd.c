// SPDX-License-Identifier: MIT
/*
 * dd does nothing but make calls. Between devices they are as cheap as I/O gets, which is the
 * worst case for memsc.
 */
#include <stdio.h>

#include "bench.h"
#include "layout.h"

#define BLOCK 512
#define FILE_BLOCKS 65536
#define DEVICE_BLOCKS 250000

static char count[32];

#define FILE_ARGUMENTS "if=input", "of=output", "bs=512", "status=none"
#define DEVICE_ARGUMENTS "if=/dev/zero", "of=/dev/null", "bs=512", count, "status=none"

static const struct command busybox_file = { LAYOUT_BUSYBOX, { "busybox", "dd", FILE_ARGUMENTS } };
static const struct command busybox_null = { LAYOUT_BUSYBOX,
					     { "busybox", "dd", DEVICE_ARGUMENTS } };
static const struct command coreutils_file = { NULL, { "dd", FILE_ARGUMENTS } };
static const struct command coreutils_null = { NULL, { "dd", DEVICE_ARGUMENTS } };

static void prepare(void)
{
	make_file("input", bench_size(FILE_BLOCKS) * BLOCK);
	snprintf(count, sizeof(count), "count=%ld", bench_size(DEVICE_BLOCKS));
}

BENCHMARK(busybox_dd_benchmark) = {
	.name = "busybox-dd",
	.summary = "dd bs=512 on musl: a 32 MiB file, and /dev/zero to /dev/null",
	.operation = "run",
	.order = 50,
	.prepare = prepare,
	.variants = {
		COMMAND_VARIANTS("-file", &busybox_file),
		COMMAND_VARIANTS("-null", &busybox_null),
	},
	.rows = {
		{ "memsc-file", "native-file", 1 / 1.15, 0.95 },
		{ "memsc-null", "native-null", 1 / 1.15, 0.95 },
	},
};

BENCHMARK(dd_benchmark) = {
	.name = "dd",
	.summary = "dd bs=512 on glibc: a 32 MiB file, and /dev/zero to /dev/null",
	.operation = "run",
	.order = 140,
	.prepare = prepare,
	.variants = {
		COMMAND_VARIANTS("-file", &coreutils_file),
		COMMAND_VARIANTS("-null", &coreutils_null),
	},
	.rows = {
		{ "memsc-file", "native-file", 1 / 1.2, 0.95 },
		{ "memsc-null", "native-null", 1 / 1.2, 0.95 },
	},
};
