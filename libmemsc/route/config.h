/* SPDX-License-Identifier: MIT */
/* The settings of the router and the preload library, which come from the environment. */
#ifndef MEMSC_CONFIG_H
#define MEMSC_CONFIG_H

#include "settings.h"

/* These two follow the order of the words in settings.h. */
enum memsc_sends_setting {
	MEMSC_SENDS_AUTO,
	MEMSC_SENDS_DEFER,
	MEMSC_SENDS_DIRECT,
};

enum memsc_preload_method {
	MEMSC_PRELOAD_AUTO,
	MEMSC_PRELOAD_REWRITE,
	MEMSC_PRELOAD_INTERPOSE,
};

struct memsc_config {
	enum memsc_sends_setting sends;
	enum memsc_preload_method method;
	unsigned int threads; /* a number, or MEMSC_THREADS_AUTO */
	bool always; /* every thread forwards, wherever it runs */
	bool spin; /* every thread is in MEMSC_MODE_SPIN */
	bool has_spin_cpus;
	bool affinity_matters; /* a thread's mode depends on the CPUs on which it may run */
	bool require, disabled, stats;
	unsigned long spin_cpus[MEMSC_CPU_WORDS], isolated_cpus[MEMSC_CPU_WORDS];
};

extern memsc_hidden struct memsc_config memsc_config;

static inline bool memsc_always_defers(void)
{
	return memsc_config.sends == MEMSC_SENDS_DEFER;
}

/* memsc_settings_find(), of which a library then needs only one copy. */
memsc_hidden void memsc_config_find(char **envp, const char *texts[MEMSC_SETTINGS]);

/* Fills in memsc_config from what that has found. A bad value ends the process. */
memsc_hidden void memsc_config_read(const char *const texts[MEMSC_SETTINGS]);

/* For a value that cannot be obeyed. Prints "memsc: NAME=VALUE: PROBLEM" and exits. */
memsc_hidden _Noreturn void memsc_config_fail(enum memsc_setting setting, const char *value,
					      const char *problem);

#endif
