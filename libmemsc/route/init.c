// SPDX-License-Identifier: MIT
/* What the settings ask for before the program starts. */
#include <errno.h>

#include "config.h"
#include "count.h"
#include "fastpath_switch.h"
#include "gate.h"
#include "launch.h"
#include "policy.h"
#include "require.h"
#include "route.h"

/* The kernel's headers leave this to the C library. */
#define ACCESS_READ_WRITE 6

/* Children inherit MEMSC_CPUS, and may have been pinned to some of those CPUs, which stands. */
static void move_to_cpus(const char *list)
{
	unsigned long mask[MEMSC_CPU_WORDS];

	memsc_parse_cpus(list, mask);
	if (memsc_gate_verdict(MEMSC_FOR_AFFINITY) == MEMSC_REFUSED || memsc_confined_to(mask))
		return;
	if (memsc_filters_verdict(MEMSC_FOR_MOVING) == MEMSC_REFUSED)
		memsc_config_fail(MEMSC_SET_CPUS, list, "a seccomp filter forbids moving to them");
	if (memsc_trap(__NR_sched_setaffinity, 0, sizeof(mask), mask))
		memsc_config_fail(MEMSC_SET_CPUS, list,
				  "this process may run on none of those CPUs");
}

/* Advice about the policy would be of no use to someone who cannot open the device. */
static void explain_unconfined(void)
{
	long error;

	if (!memsc_gate_enter())
		return;
	error = memsc_access(MEMSC_DEVICE, ACCESS_READ_WRITE);
	if (error)
		memsc_unconfined_reason = error == -ENOENT ? memsc_explain_missing_device() :
							     MEMSC_TRAP_NO_PERMISSION;
	memsc_gate_leave();
}

void memsc_route_init(char **envp)
{
	const char *texts[MEMSC_SETTINGS];

	memsc_config_find(envp, texts);
	memsc_config_read(texts);
	if (memsc_config.disabled && memsc_config.require)
		memsc_config_fail(MEMSC_SET_REQUIRE, "1", "MEMSC_DISABLE is set too");
	if (memsc_config.disabled)
		return;
	if (memsc_under_valgrind())
		memsc_halt(MEMSC_BOUNCE_TRACED);
	if (texts[MEMSC_SET_CPUS])
		move_to_cpus(texts[MEMSC_SET_CPUS]);
	if (memsc_config.require)
		memsc_require_service(memsc_host_thread());
	memsc_count_init(texts[MEMSC_SET_STATS_SHM]);
	if (memsc_counts && !memsc_config.always)
		explain_unconfined();
	memsc_require_watching = memsc_config.require || memsc_counts;
	if (memsc_require_watching)
		memsc_launch_watch(envp);
	memsc_policy_reset(memsc_host_thread());
	memsc_deferring = memsc_always_defers();
	memsc_fastpath_update();
	memsc_routing = true;
}
