/* SPDX-License-Identifier: MIT */
/* `probe SCENARIO` is a glibc program for tests/cli/test_preload.py to run. */
#ifndef PROBE_H
#define PROBE_H

#include <err.h>
#include <stdbool.h>

#define CHECK(condition) \
	((condition) ? (void)0 : err(1, "%s:%d: %s", __FILE__, __LINE__, #condition))

/* Far more calls than a test needs to see. */
#define MANY_CALLS 2000
#define NOBODY 65534

struct scenario {
	const char *name;
	void (*run)(void);
};

#define SCENARIO(name)                                                                    \
	static void scenario_##name(void);                                                \
	static const struct scenario entry_##name                                         \
		__attribute__((used, section("scenarios"))) = { #name, scenario_##name }; \
	static void scenario_##name(void)

/* glibc's own definition, past any stub. */
void *libc_function(const char *name);

bool libc_is_rewritten(void);

/* Reads until a worker has made one of the reads. It gives up after a minute. */
void await_forwarding(void);

#endif
