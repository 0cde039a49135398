// SPDX-License-Identifier: MIT
#include "affinity.h"

#include "config.h"
#include "gate.h"

static bool may_be_on(const unsigned long *cpus)
{
	int cpu = memsc_cpu_guess();

	if (cpu == MEMSC_CPU_UNKNOWN)
		return true;
	return cpu < MEMSC_MAX_CPUS && (cpus[cpu / 64] >> cpu % 64 & 1);
}

enum memsc_mode memsc_affinity_mode(enum memsc_mode unknown)
{
	bool spin = memsc_config.has_spin_cpus && may_be_on(memsc_config.spin_cpus);
	bool isolated = !memsc_config.always && may_be_on(memsc_config.isolated_cpus);
	enum memsc_mode mode = MEMSC_MODE_TRAP;

	/* This spares most threads the system call, and the questions about their filters. */
	if (!spin && !isolated)
		return mode;
	if (!memsc_gate_enter())
		return unknown;
	if (spin && memsc_confined_to(memsc_config.spin_cpus))
		mode = MEMSC_MODE_SPIN;
	else if (isolated && memsc_confined_to(memsc_config.isolated_cpus))
		mode = MEMSC_MODE_SLEEP;
	memsc_gate_leave();
	return mode;
}

bool memsc_affinity_left(enum memsc_mode mode)
{
	if (!memsc_config.affinity_matters)
		return false;
	if (mode == MEMSC_MODE_SPIN)
		return !may_be_on(memsc_config.spin_cpus);
	return !memsc_config.always && !may_be_on(memsc_config.isolated_cpus);
}
