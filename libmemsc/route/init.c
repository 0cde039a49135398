// SPDX-License-Identifier: MIT
/* What the settings ask for before the program starts. */
#include <errno.h>
#include <linux/resource.h>

#include "config.h"
#include "count.h"
#include "fastpath_switch.h"
#include "gate.h"
#include "policy.h"
#include "rings.h"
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

/* Only a call that comes back from a worker proves that all is in place. Returns 0, or why not. */
static unsigned int try_forwarding(struct memsc_thread *thread)
{
	static const long no_args[6];
	bool always = memsc_config.always;
	unsigned int reason = 0;
	long result;

	memsc_config.always = true;
	if (!memsc_route(thread, __NR_getppid, no_args, 0, &result))
		reason = memsc_halted()		? memsc_halt_reason() :
			 thread->backoff_reason ?:
						  MEMSC_BOUNCE_CONTEXT;
	memsc_config.always = always;
	memsc_policy_review(thread);
	return reason;
}

/* Whether sends can be deferred in spite of what keeps calls from being forwarded. */
static bool spares_sends(unsigned int reason)
{
	switch (reason) {
	case MEMSC_BOUNCE_CONTEXT:
	case MEMSC_BOUNCE_NO_WORKER:
	case MEMSC_TRAP_NO_RING:
		return memsc_config.sends != MEMSC_SENDS_DIRECT;
	case MEMSC_BOUNCE_CROWDED:
		return memsc_always_defers();
	default:
		return false;
	}
}

/* What would keep all sends from being deferred, or 0. */
static unsigned int sends_obstacle(void)
{
	unsigned int reason = memsc_keep_device();
	struct memsc_info info;
	struct rlimit64 space = { 0 };

	if (reason)
		return reason;
	if (memsc_filters_verdict(MEMSC_FOR_SENDS) != MEMSC_ALLOWED)
		return MEMSC_BOUNCE_SECCOMP;
	info.features = 0;
	memsc_device_ioctl(MEMSC_IOC_INFO, &info);
	if (!(info.features & MEMSC_FEATURE_SENDS))
		return MEMSC_BOUNCE_DISABLED;
	if (memsc_trap(__NR_prlimit64, 0, RLIMIT_AS, 0, &space) ||
	    space.rlim_cur != RLIM64_INFINITY)
		return MEMSC_TRAP_NO_CHANNEL;
	return 0;
}

/* What has been asked for must work. With the defaults, either way of serving will do. */
static void require_service(struct memsc_thread *thread)
{
	unsigned int reason = try_forwarding(thread);
	bool must_forward = thread->mode != MEMSC_MODE_TRAP || memsc_config.has_spin_cpus;

	if (reason ? !must_forward && spares_sends(reason) : memsc_always_defers())
		reason = sends_obstacle();
	if (reason)
		memsc_config_fail(MEMSC_SET_REQUIRE, "1", memsc_outcome_text(reason));
}

/* Advice about the policy would be of no use to someone who cannot open the device. */
static void explain_unconfined(void)
{
	long error;

	if (!memsc_gate_enter())
		return;
	error = memsc_access(MEMSC_DEVICE, ACCESS_READ_WRITE);
	memsc_gate_leave();
	if (error)
		memsc_unconfined_reason =
			error == -ENOENT ? MEMSC_TRAP_NO_MODULE : MEMSC_TRAP_NO_PERMISSION;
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
		require_service(memsc_host_thread());
	memsc_count_init(texts[MEMSC_SET_STATS_SHM]);
	if (memsc_counts && !memsc_config.always)
		explain_unconfined();
	memsc_policy_reset(memsc_host_thread());
	memsc_deferring = memsc_always_defers();
	memsc_fastpath_update();
	memsc_routing = true;
}
