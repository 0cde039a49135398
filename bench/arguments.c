// SPDX-License-Identifier: MIT
/* What it costs to carry arguments. getppid ignores them, so the kernel's work stays the same. */
#include <unistd.h>

#include "batch.h"

#define CALL_WITH(function, count)                                  \
	((count) == 0 ? function(SYS_getppid) :                     \
	 (count) == 1 ? function(SYS_getppid, 1L) :                 \
	 (count) == 2 ? function(SYS_getppid, 1L, 2L) :             \
	 (count) == 3 ? function(SYS_getppid, 1L, 2L, 3L) :         \
	 (count) == 4 ? function(SYS_getppid, 1L, 2L, 3L, 4L) :     \
	 (count) == 5 ? function(SYS_getppid, 1L, 2L, 3L, 4L, 5L) : \
			function(SYS_getppid, 1L, 2L, 3L, 4L, 5L, 6L))

static void run_trap(struct trial *trial, const struct variant *variant)
{
	long parent = getppid(), arguments = variant->parameter, count;

	while ((count = trial_next(trial, 1)))
		while (count--)
			bench_expect("getppid", CALL_WITH(syscall, arguments), parent);
}

static void run_ring(struct trial *trial, const struct variant *variant)
{
	long parent = getppid(), arguments = variant->parameter, count;

	while ((count = trial_next(trial, 1)))
		while (count--)
			bench_expect("getppid", memsc_retval(CALL_WITH(memsc_add, arguments)),
				     parent);
}

/* clang-format off */
#define PAIR(count) \
	{ "trap-" #count, run_trap, VARIANT_NATIVE, count }, \
	{ "memsc-" #count, run_ring, VARIANT_RING, count }
#define ROW(count) { "memsc-" #count, "trap-" #count }
/* clang-format on */

BENCHMARK(arguments_benchmark) = {
	.name = "arguments",
	.summary = "getppid, one at a time, with 0 to 6 arguments",
	.operation = "call",
	.order = 15,
	.rounds = 11,
	.variants = { PAIR(0), PAIR(1), PAIR(2), PAIR(3), PAIR(4), PAIR(5), PAIR(6) },
	.rows = { ROW(0), ROW(1), ROW(2), ROW(3), ROW(4), ROW(5), ROW(6) },
};
