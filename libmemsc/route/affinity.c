// SPDX-License-Identifier: MIT
#include "affinity.h"

#include "config.h"
#include "cpulist.h"
#include "gate.h"
#include "text.h"

bool memsc_affinity_matters;

static unsigned long isolated[MEMSC_CPU_WORDS], spinning[MEMSC_CPU_WORDS];

/* Inlined, its buffer would cost every program another page of stack. */
static __attribute__((noinline)) bool ask_kernel(void)
{
	char list[MEMSC_CPU_LIST_SIZE];

	return memsc_read_isolated(list) && memsc_parse_cpus(list, isolated);
}

static bool read_isolated(void)
{
	const char *given = memsc_config.isolated_cpus;

	if (!given)
		return ask_kernel();
	if (memsc_is_word(given, "none"))
		return false;
	if (!memsc_parse_cpus(given, isolated))
		memsc_config_fail("MEMSC_ISOLATED_CPUS", given,
				  "expected none, or " MEMSC_CPUS_EXPECTED);
	return true;
}

void memsc_affinity_init(void)
{
	const char *list = memsc_config.spin_cpus;
	bool any_isolated;

	if (list && !memsc_parse_cpus(list, spinning))
		memsc_config_fail("MEMSC_SPIN_CPUS", list, "expected " MEMSC_CPUS_EXPECTED);
	any_isolated = !memsc_config.always && read_isolated();
	memsc_affinity_matters = !memsc_config.spin && (list || any_isolated);
}

static bool may_be_on(const unsigned long *cpus)
{
	int cpu = memsc_cpu_guess();

	if (cpu == MEMSC_CPU_UNKNOWN)
		return true;
	return cpu < MEMSC_MAX_CPUS && (cpus[cpu / 64] >> cpu % 64 & 1);
}

enum memsc_mode memsc_affinity_mode(enum memsc_mode unknown)
{
	unsigned long allowed[MEMSC_CPU_WORDS];
	long size;

	/* This spares most threads the call, and the questions about their filters. */
	if (!may_be_on(spinning) && !may_be_on(isolated))
		return MEMSC_MODE_TRAP;
	if (!memsc_gate_enter())
		return unknown;
	size = memsc_trap(__NR_sched_getaffinity, 0, sizeof(allowed), allowed);
	memsc_gate_leave();
	if (memsc_cpus_within(allowed, size, spinning))
		return MEMSC_MODE_SPIN;
	return memsc_cpus_within(allowed, size, isolated) ? MEMSC_MODE_SLEEP : MEMSC_MODE_TRAP;
}

bool memsc_affinity_left(enum memsc_mode mode)
{
	if (!memsc_affinity_matters)
		return false;
	if (mode == MEMSC_MODE_SPIN)
		return !may_be_on(spinning);
	return !memsc_config.always && !may_be_on(isolated);
}
