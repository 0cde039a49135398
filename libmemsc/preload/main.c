// SPDX-License-Identifier: MIT
/* The library's constructor and destructor. */
#include <elf.h>

#include "asan.h"
#include "config.h"
#include "count.h"
#include "gate.h"
#include "lookup.h"
#include "musl.h"
#include "stage.h"
#include "streams.h"
#include "thread.h"

static void lie_dormant(void)
{
	/* Only a rewritten glibc forwards the calls of stdio. */
#ifdef __x86_64__
	if (memsc_config.affinity_matters && memsc_gate_verdict(MEMSC_FOR_STREAMS) == MEMSC_ALLOWED)
		streams_watch();
#endif
	stage_set(STAGE_DORMANT);
}

/* The auxiliary vector follows the environment, from which the loader may have dropped entries. */
static bool is_secure(char **envp)
{
	const Elf64_auxv_t *entry;

	while (*envp)
		envp++;
	while (!*envp)
		envp++;
	for (entry = (const Elf64_auxv_t *)envp; entry->a_type != AT_NULL; entry++)
		if (entry->a_type == AT_SECURE)
			return entry->a_un.a_val;
	return true;
}

/* It runs before every other constructor. Only glibc passes the arguments. */
__attribute__((constructor)) static void start(int argc, char **argv, char **envp)
{
	if (!lookup_self()) {
		musl_switch_loader();
		return;
	}
	asan_start();
	/* An environment that does not follow the arguments has moved, so this is a dlopen(). */
	if (envp != argv + argc + 1 || is_secure(envp)) {
		stage_set(STAGE_PASSING);
		return;
	}
	memsc_route_init(envp);
	if (!memsc_routing)
		stage_set(STAGE_PASSING);
	else if (memsc_config.method != MEMSC_PRELOAD_AUTO || memsc_counts ||
		 thread_is_to_forward())
		stage_start_serving(envp);
	else
		lie_dormant();
}

/* Unless glibc is rewritten, the router does not see the end of exit(). */
__attribute__((destructor)) static void finish(void)
{
	if (stage_now() == STAGE_INTERPOSING)
		memsc_count_report();
}
