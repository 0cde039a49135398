// SPDX-License-Identifier: MIT
/* What the settings ask for before the program starts. */
#include "config.h"
#include "count.h"
#include "cpulist.h"
#include "gate.h"
#include "policy.h"
#include "route.h"
#include "start.h"

#define MASK_WORDS (MEMSC_MAX_CPUS / 64)

static bool already_within(const unsigned long *wanted)
{
	unsigned long current[MASK_WORDS];
	long size = memsc_trap(__NR_sched_getaffinity, 0, sizeof(current), current);

	for (long word = 0; word < size / (long)sizeof(long); word++)
		/* NOLINTNEXTLINE(clang-analyzer-core.*): the call filled it */
		if (current[word] & ~wanted[word])
			return false;
	return size > 0;
}

/* Children inherit the variable, and keep a narrower place if given one. */
static void place(const char *list)
{
	unsigned long mask[MASK_WORDS];

	if (!memsc_parse_cpus(list, mask))
		memsc_config_fail("MEMSC_CPUS", list, "expected a list of CPUs such as 0,2-3");
	if (!already_within(mask) && memsc_trap(__NR_sched_setaffinity, 0, sizeof(mask), mask))
		memsc_config_fail("MEMSC_CPUS", list, "this process may run on none of those CPUs");
}

/* Only a call that comes back from a worker proves that all is in place. */
static void require_service(struct memsc_thread *thread)
{
	static const long no_args[6];
	bool always = memsc_config.always;
	long result;

	memsc_config.always = true;
	if (!memsc_route(thread, __NR_getppid, no_args, 0, &result)) {
		unsigned int reason = thread->rest_reason ?: MEMSC_BOUNCE_CONTEXT;

		if (memsc_halted())
			reason = memsc_halt_reason();
		memsc_config_fail("MEMSC_REQUIRE", "1", memsc_outcome_text(reason));
	}
	memsc_config.always = always;
	if (!always)
		memsc_stop_ring(thread);
}

void memsc_route_init(char **envp, unsigned int host_flags)
{
	if (host_flags & MEMSC_HOST_SECURE)
		return;
	memsc_started_late = host_flags & MEMSC_HOST_LATE;
	memsc_config_read(envp);
	if (memsc_config.disabled && memsc_config.require)
		memsc_config_fail("MEMSC_REQUIRE", "1", "MEMSC_DISABLE is set too");
	if (memsc_config.disabled)
		return;
	if (memsc_config.cpus)
		place(memsc_config.cpus);
	if (memsc_config.require)
		require_service(memsc_host_thread());
	memsc_count_init();
	memsc_routing = true;
}
