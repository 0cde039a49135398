// SPDX-License-Identifier: MIT
#include "require.h"

#include <linux/resource.h>

#include "config.h"
#include "count.h"
#include "device.h"
#include "gate.h"
#include "policy.h"
#include "rings.h"
#include "route.h"

#define NO_DEDICATED_CORE "the process's cpuset has no dedicated core"

bool memsc_require_watching;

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
	return reason == MEMSC_BOUNCE_CONTEXT || reason == MEMSC_BOUNCE_NO_WORKER ||
	       reason == MEMSC_TRAP_NO_RING || reason == MEMSC_BOUNCE_CROWDED;
}

/* What would keep all sends from being deferred, or null. */
static const char *sends_obstacle(const struct memsc_info *info)
{
	struct rlimit64 space = { 0 };

	if (memsc_filters_verdict(MEMSC_FOR_SENDS) != MEMSC_ALLOWED)
		return "no send can be deferred: a seccomp filter stands in the way";
	if (!(info->features & MEMSC_FEATURE_SENDS))
		return "no send can be deferred: the module's parameter sends is switched off";
	if (info->flags & MEMSC_INFO_NO_CORE)
		return "no send can be deferred: " NO_DEDICATED_CORE;
	if (info->flags & MEMSC_INFO_CPU_QUOTA)
		return "no send can be deferred: the process has a CPU quota";
	if (memsc_trap(__NR_prlimit64, 0, RLIMIT_AS, 0, &space) ||
	    space.rlim_cur != RLIM64_INFINITY)
		return "no send can be deferred: the process has a limited address space";
	return 0;
}

/* With the defaults, deferring sends is all that memsc does for a thread off the isolated CPUs. */
static const char *find_obstacle(struct memsc_thread *thread)
{
	unsigned int reason = try_forwarding(thread);
	bool must_forward = thread->mode != MEMSC_MODE_TRAP || memsc_config.has_spin_cpus ||
			    memsc_config.sends == MEMSC_SENDS_DIRECT;
	bool crowded = reason == MEMSC_BOUNCE_CROWDED;
	struct memsc_info info;

	if (reason && !must_forward && spares_sends(reason))
		reason = memsc_keep_device();
	if (reason)
		return memsc_outcome_text(reason);
	if (memsc_config.threads && memsc_filter_present())
		return "--threads cannot schedule threads under a seccomp filter";
	info.features = 0;
	info.flags = 0;
	if (memsc_filters_verdict(MEMSC_FOR_SENDS) == MEMSC_ALLOWED)
		memsc_device_ioctl(MEMSC_IOC_INFO, &info);
	if ((memsc_config.spin || memsc_config.has_spin_cpus) && (info.flags & MEMSC_INFO_NO_CORE))
		return "no thread can spin: " NO_DEDICATED_CORE;
	/* Only --sends defer uses a dedicated core that the process itself needs. */
	if (crowded && !memsc_always_defers())
		return sends_obstacle(&info) ?: memsc_outcome_text(MEMSC_BOUNCE_CROWDED);
	return !must_forward || memsc_always_defers() ? sends_obstacle(&info) : 0;
}

void memsc_require_service(struct memsc_thread *thread)
{
	const char *obstacle = find_obstacle(thread);

	if (obstacle)
		memsc_config_fail(MEMSC_SET_REQUIRE, "1", obstacle);
}

void memsc_require_unmet(enum memsc_unmet unmet)
{
	if (memsc_config.require)
		memsc_config_fail(MEMSC_SET_REQUIRE, "1", memsc_unmet_text(unmet));
	memsc_count_unmet(unmet);
}
