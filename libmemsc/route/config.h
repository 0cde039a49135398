/* SPDX-License-Identifier: MIT */
/* The router's settings, which come from the environment. */
#ifndef MEMSC_CONFIG_H
#define MEMSC_CONFIG_H

#include "arch.h"

struct memsc_config {
	bool always; /* forward from the first call, and never back off */
	bool spin; /* forward calls that block too, and never sleep */
	bool require;
	bool disabled;
	bool stats;
	unsigned int threads; /* see memsc_parse_threads() */
	const char *stats_file; /* these two point into the environment */
	const char *cpus;
};

extern memsc_hidden struct memsc_config memsc_config;

/* Fills in memsc_config, or ends the process over a bad value. */
memsc_hidden void memsc_config_read(char **envp);

/* Prints "memsc: NAME=VALUE: PROBLEM" and exits as `memsc run` would. */
memsc_hidden _Noreturn void memsc_config_fail(const char *name, const char *value,
					      const char *problem);

#endif
