// SPDX-License-Identifier: MIT
#include "hooks.h"

#include <asm/resource.h>
#include <linux/close_range.h>
#include <linux/sched.h>

#include "channels.h"
#include "config.h"
#include "count.h"
#include "filter_install.h"
#include "policy.h"
#include "retire.h"
#include "rings.h"
#include "signals.h"
#include "usermem.h"

/* Whether the settings alone say that the process will want the device. */
static bool will_forward(void)
{
	return memsc_config.always || memsc_config.threads;
}

/* The device's trigger pages go on working where /dev/memsc is out of reach. */
static void keep_device_in_case(void)
{
	if (will_forward() || memsc_config.affinity_matters ||
	    memsc_config.sends != MEMSC_SENDS_DIRECT)
		memsc_keep_device();
}

/*
 * Opening the device holds the lowest free descriptor for a moment, so it is done before there is
 * a second thread to notice.
 */
void memsc_route_before_clone(struct memsc_thread *thread, unsigned long flags)
{
	if (thread->suspended)
		return;
	memsc_retire_for_clone(thread);
	if (flags & (CLONE_NEWUSER | CLONE_THREAD))
		keep_device_in_case();
}

void memsc_route_thread_exit(struct memsc_thread *thread)
{
	if (thread->suspended)
		return;
	/* No late signal handler may make another ring. */
	thread->suspended = 1;
	memsc_signal_fence();
	memsc_stop_forwarding(thread);
}

static bool may_hide_device(long nr)
{
	return nr == __NR_unshare || nr == __NR_setns || nr == __NR_chroot ||
	       nr == __NR_pivot_root || nr == __NR_capset || nr == __NR_landlock_restrict_self ||
	       memsc_sets_ids(nr);
}

void memsc_hook_for_sends(const struct memsc_thread *thread, long nr, const long *args)
{
	switch (nr) {
	case __NR_close:
		memsc_channel_release((int)args[0]);
		return;
#ifdef __NR_dup2
	case __NR_dup2:
#endif
	case __NR_dup3:
		memsc_channel_release((int)args[1]);
		break;
	case __NR_close_range:
		memsc_channels_release(args[0], args[1]);
		break;
	case __NR_unshare:
		memsc_channels_revoke();
		break;
	default:
		break;
	}
	if (may_hide_device(nr) && !(thread->suspended & ~MEMSC_SHARED_FOR_GOOD))
		keep_device_in_case();
}

static void before_call(struct memsc_thread *thread, long nr, const long args[6])
{
	switch (nr) {
	case __NR_close:
		/* Many programs close stderr just before they exit. */
		if ((int)args[0] == 2)
			memsc_count_report();
		break;
	case __NR_exit_group:
		memsc_count_report();
		break;
	case __NR_exit:
		memsc_route_thread_exit(thread);
		break;
#ifdef __NR_fork
	case __NR_fork:
		memsc_route_before_clone(thread, 0);
		break;
#endif
	case __NR_clone:
		memsc_route_before_clone(thread, args[0]);
		break;
	case __NR_clone3:
		if (memsc_readable((const void *)args[0]))
			memsc_route_before_clone(thread, *(const __u64 *)args[0]);
		break;
	default:
		/* A lower limit may leave no descriptor with which to open the device. */
		if (memsc_sets_limit(nr, args, RLIMIT_NOFILE) && will_forward())
			memsc_keep_device();
	}
}

bool memsc_hook(struct memsc_thread *thread, long nr, const long args[6], long *result)
{
	if (nr == __NR_rt_sigaction) {
		*result = memsc_signals_action(args);
		return true;
	}
	memsc_hook_for_sends(thread, nr, args);
	/* A vfork child has descriptors and credentials of its own. */
	if (thread->suspended & ~MEMSC_SHARED_FOR_GOOD)
		return false;

	/* Filters and namespaces need their hooks even in a child that shares the thread's state. */
	if (memsc_installs_filter(nr, args)) {
		*result = memsc_install_filter(thread, nr, args);
	} else if (nr == __NR_unshare || nr == __NR_setns ||
		   (nr == __NR_close_range && (args[2] & CLOSE_RANGE_UNSHARE))) {
		*result = memsc_trap_without_workers(thread, nr, args);
	} else if (thread->suspended) {
		return false;
	} else if (nr == __NR_sched_setaffinity && memsc_config.affinity_matters) {
		*result = memsc_trap_array(nr, args);
		memsc_policy_moved(thread);
	} else {
		before_call(thread, nr, args);
		return false;
	}
	return true;
}
