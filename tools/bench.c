// SPDX-License-Identifier: MIT
/* The benchmarks are a program of their own, so that `memsc run` does not load their libraries. */
#include <stdlib.h>
#include <unistd.h>

#include "cli.h"
#include "commands.h"
#include "layout.h"

int command_bench(int argc __attribute__((unused)), char **argv)
{
	/* Any of these would change a baseline, or the policy under test. */
	static const char *const variables[] = {
		"LD_PRELOAD",	   "MEMSC_POLICY",  "MEMSC_SENDS",   "MEMSC_WAIT",
		"MEMSC_CPUS",	   "MEMSC_REQUIRE", "MEMSC_STATS",   "MEMSC_STATS_SHM",
		"MEMSC_SPIN_CPUS", "MEMSC_THREADS", "MEMSC_PRELOAD", "MEMSC_DISABLE",
	};
	char *path = layout_path(LAYOUT_BENCH);

	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		unsetenv(variables[i]);
	argv[0] = "memsc";
	execv(path, argv);
	die_errno("cannot run %s", path);
}
