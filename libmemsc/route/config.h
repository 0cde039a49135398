/* SPDX-License-Identifier: MIT */
/* The router's settings, which come from the environment. */
#ifndef MEMSC_CONFIG_H
#define MEMSC_CONFIG_H

#include "arch.h"

enum memsc_sends {
	MEMSC_SENDS_AUTO,
	MEMSC_SENDS_DEFER,
	MEMSC_SENDS_DIRECT,
};

struct memsc_config {
	enum memsc_sends sends;
	bool always; /* every thread forwards, wherever it runs */
	bool spin; /* every thread is in MEMSC_MODE_SPIN */
	bool require;
	bool disabled;
	bool stats;
	unsigned int threads; /* see memsc_parse_threads() */
	const char *stats_id; /* these point into the environment */
	const char *cpus, *spin_cpus, *isolated_cpus;
};

extern memsc_hidden struct memsc_config memsc_config;

#define MEMSC_MAX_VARIABLES 15

/*
 * Returns @own, filled with the MEMSC_* variables, or @envp itself if they are
 * too many. With that, a program's start passes the other variables only once.
 */
memsc_hidden char **memsc_config_select(char **envp, char *own[MEMSC_MAX_VARIABLES + 1]);

/* The variable's value without the space before it, or null if it is unset or blank. */
memsc_hidden const char *memsc_config_find(char **envp, const char *name);

/* Fills in memsc_config, or ends the process over a bad value. */
memsc_hidden void memsc_config_read(char **envp);

/* Prints "memsc: NAME=VALUE: PROBLEM" and exits as `memsc run` would. */
memsc_hidden _Noreturn void memsc_config_fail(const char *name, const char *value,
					      const char *problem);

#endif
