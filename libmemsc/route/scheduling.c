// SPDX-License-Identifier: MIT
#include "scheduling.h"

#include <linux/sched.h>

#include "config.h"
#include "count.h"
#include "device.h"
#include "filter.h"
#include "gate.h"
#include "hooks.h"
#include "rings.h"
#include "shadow.h"
#include "signals.h"

bool memsc_scheduling_wanted(void)
{
	return memsc_routing && memsc_config.threads;
}

void memsc_scheduling_start(struct memsc_thread *thread,
			    void (*start)(const struct memsc_scheduling *settings))
{
	bool automatic = memsc_config.threads == MEMSC_THREADS_AUTO;
	const struct memsc_scheduling settings = {
		.threads = automatic ? MEMSC_MAX_THREADS : memsc_config.threads,
		.one_per_cpu = automatic,
		.always = memsc_config.always,
		.spin = memsc_config.spin,
		.counts = memsc_counts,
	};

	/* Scheduled threads have no shadow stacks. musl turns none on, but a program can. */
	if (memsc_shadow_stack())
		return;
	memsc_route_before_clone(thread, CLONE_THREAD);
	if (thread->suspended || memsc_halted() || !memsc_device_is_open() ||
	    memsc_filter_present() || !memsc_gate_enter())
		return;
	start(&settings);
	memsc_gate_leave();
}

void memsc_scheduling_guard_signals(memsc_admit_fn *admit, memsc_handled_fn *handled)
{
	static struct memsc_signal_guard guard;

	guard = (struct memsc_signal_guard){ admit, handled };
	__atomic_store_n(&memsc_signal_guard, &guard, __ATOMIC_RELEASE);
}

bool memsc_scheduling_hook(struct memsc_thread *thread, long nr, const long args[6], long *result)
{
	if (!memsc_hook(thread, nr, args, result))
		return false;
	memsc_count(thread, nr, MEMSC_TRAP_NOT_TRANSPARENT);
	return true;
}

void memsc_scheduling_count(struct memsc_thread *thread, long nr, unsigned int outcome)
{
	memsc_count(thread, nr, outcome);
}

void memsc_scheduling_retire_workers(void)
{
	memsc_retire_workers();
}
