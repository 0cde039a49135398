/* SPDX-License-Identifier: MIT */
/* The options of `memsc run`. Each stands for one of the variables in settings.h. */
#ifndef MEMSC_TOOLS_RUN_OPTIONS_H
#define MEMSC_TOOLS_RUN_OPTIONS_H

#include "settings.h"

/* Entries for getopt_long(), which `memsc compare` passes on. */
/* clang-format off */
#define RUN_OPTIONS_WITH_VALUES						\
	{ "policy", required_argument, NULL, MEMSC_SET_POLICY },	\
	{ "sends", required_argument, NULL, MEMSC_SET_SENDS },		\
	{ "wait", required_argument, NULL, MEMSC_SET_WAIT },		\
	{ "spin-cpus", required_argument, NULL, MEMSC_SET_SPIN_CPUS },	\
	{ "cpus", required_argument, NULL, MEMSC_SET_CPUS },		\
	{ "threads", required_argument, NULL, MEMSC_SET_THREADS }
/* clang-format on */

struct run_options {
	bool required, counted, scheduled, in_domains;
};

/*
 * Checks the options and the variables, exports them for the program, and moves to the CPUs that
 * were asked for. Leaves optind at the program's name.
 */
struct run_options run_options_apply(int argc, char **argv);

#endif
