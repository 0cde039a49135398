// SPDX-License-Identifier: MIT
#include "hooks.h"

#include <asm/resource.h>
#include <linux/close_range.h>
#include <linux/limits.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <linux/seccomp.h>

#include "affinity.h"
#include "calls.h"
#include "config.h"
#include "count.h"
#include "filter.h"
#include "inflight.h"
#include "gate.h"
#include "policy.h"
#include "sends.h"
#include "signals.h"
#include "rings.h"
#include "text.h"

#define SMALLEST_PAGE 4096

static long trap(long nr, const long args[6])
{
	return memsc_trap6(nr, args[0], args[1], args[2], args[3], args[4], args[5]);
}

/* Whether the settings alone say that the process will want the device. */
static bool will_forward(void)
{
	return memsc_config.always || memsc_config.threads;
}

static bool may_need_device(void)
{
	return will_forward() || memsc_config.affinity_matters ||
	       memsc_config.sends != MEMSC_SENDS_DIRECT;
}

bool memsc_confines(long nr)
{
	switch (nr) {
	case __NR_unshare:
	case __NR_setns:
	case __NR_chroot:
	case __NR_pivot_root:
	case __NR_capset:
	case __NR_setuid:
	case __NR_setreuid:
	case __NR_setresuid:
	case __NR_setfsuid:
	case __NR_setgid:
	case __NR_setregid:
	case __NR_setresgid:
	case __NR_setfsgid:
	case __NR_setgroups:
	case __NR_landlock_restrict_self:
		return true;
	default:
		return false;
	}
}

static void before_confinement(struct memsc_thread *thread)
{
	if (will_forward() || memsc_config.has_spin_cpus ||
	    (memsc_config.affinity_matters && memsc_affinity_mode(thread->mode) != MEMSC_MODE_TRAP))
		memsc_keep_device();
}

static bool enter_gate(struct memsc_thread *thread, unsigned long *mask)
{
	return memsc_client_alive(&thread->ring) ? memsc_gate_enter_with_ring(mask) :
						   memsc_gate_enter_masked(mask);
}

/* Makes MEMSC_IOC_RETIRE or MEMSC_IOC_MAKE_ROOM, if the process may have workers. */
static void ask_workers_to_leave(struct memsc_thread *thread, unsigned int command)
{
	unsigned long mask;

	if (!__atomic_load_n(&memsc_may_have_workers, __ATOMIC_RELAXED) ||
	    !memsc_device_is_open() || !enter_gate(thread, &mask))
		return;
	memsc_device_ioctl(command, 0);
	memsc_gate_leave_masked(mask);
}

/* For calls that fail, or mean something else, in a process with threads. */
static long trap_without_workers(struct memsc_thread *thread, long nr, const long args[6])
{
	unsigned long mask;
	long result;

	before_confinement(thread);
	if (!memsc_device_is_open())
		return trap(nr, args);
	/* A handler that ran in between would bring the workers back. */
	if (!enter_gate(thread, &mask))
		return trap(nr, args);
	memsc_retire_workers();
	result = trap(nr, args);
	memsc_gate_leave_masked(mask);
	return result;
}

/* The length of a program's path, or 0 if it cannot be read. */
static unsigned long path_length(const char *path)
{
	for (unsigned long length = 0; length < PATH_MAX; length++) {
		unsigned long at = (unsigned long)path + length;

		if ((!length || !(at % SMALLEST_PAGE)) &&
		    !memsc_readable((const void *)(at - at % SMALLEST_PAGE)))
			break;
		if (!path[length])
			return length;
	}
	return 0;
}

static bool ends_in(const char *path, unsigned long length, const char *end)
{
	for (unsigned long start = length; start--;) {
		const char *rest = memsc_after(path + start, end);

		if (rest)
			return !*rest || (*rest == '/' && !rest[1]);
	}
	return false;
}

/*
 * SELinux refuses a new context to a process with threads, and a program that
 * lists its threads may wait for each to answer a signal. Both begin with an
 * open in procfs, and the back-off keeps workers away from the calls after it.
 */
void memsc_hook_per_thread_file(struct memsc_thread *thread, long nr, const long args[6])
{
	unsigned int traits = memsc_traits(nr);
	const char *path = (const char *)args[!!(traits & MEMSC_T_PATH1)];
	unsigned long length;

	if (!(traits & MEMSC_T_OPENS))
		return;
	length = path_length(path);
	if (!ends_in(path, length, "/attr/current") && !ends_in(path, length, "self/task"))
		return;
	thread->next_backoff = 0;
	memsc_policy_back_off(thread, MEMSC_BOUNCE_FILE);
	ask_workers_to_leave(thread, MEMSC_IOC_RETIRE);
}

/* A filter for all threads that one of them cannot take fails with that thread's id. */
static bool filter_failed(long nr, const long args[6], long result)
{
	return result < 0 ||
	       (result && nr == __NR_seccomp && !(args[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER));
}

/* @program is 0 for the kinds of filter that have none. */
static long install_filter(struct memsc_thread *thread, long nr, const long args[6], long program,
			   bool on_all_threads)
{
	bool spreads_others;
	unsigned long mask;
	long result;

	if (!thread->inflight && memsc_client_alive(&thread->ring) &&
	    memsc_gate_enter_with_ring(&mask)) {
		memsc_retire_workers();
		memsc_stop_ring(thread);
		memsc_gate_leave_masked(mask);
	}
	/* Under a handler that has no stub, this thread's own call is still posted. */
	on_all_threads = on_all_threads || thread->inflight;
	/* A filter for all threads also hands them this thread's earlier ones. */
	spreads_others = !memsc_gate_close(on_all_threads) && on_all_threads;
	memsc_sends_revoke();
	result = trap(nr, args);
	/* Libraries probe for features with calls that are meant to fail. */
	if (filter_failed(nr, args, result) ||
	    (program && !spreads_others && memsc_filter_allows_router((const void *)program)))
		memsc_gate_reopen(on_all_threads);
	/* A handler may have made a new ring. Behind the closed gate, this makes no call. */
	else if (!thread->inflight)
		memsc_stop_ring(thread);
	return result;
}

static bool hook_seccomp(struct memsc_thread *thread, const long args[6], long *result)
{
	unsigned int operation = args[0];

	if (operation != SECCOMP_SET_MODE_STRICT && operation != SECCOMP_SET_MODE_FILTER)
		return false;
	*result = install_filter(thread, __NR_seccomp, args, args[2],
				 args[2] && (args[1] & SECCOMP_FILTER_FLAG_TSYNC));
	return true;
}

/* Syscall user dispatch would answer the router's own calls with SIGSYS. */
static bool hook_prctl(struct memsc_thread *thread, const long args[6], long *result)
{
	bool dispatch =
		(int)args[0] == PR_SET_SYSCALL_USER_DISPATCH && args[1] != PR_SYS_DISPATCH_OFF;

	if ((int)args[0] != PR_SET_SECCOMP && !dispatch)
		return false;
	*result = install_filter(thread, __NR_prctl, args,
				 !dispatch && args[1] == SECCOMP_MODE_FILTER ? args[2] : 0, false);
	if (dispatch && !*result)
		memsc_halt(MEMSC_BOUNCE_TRACED);
	return true;
}

/*
 * Workers must not hold the last place under a limit on tasks. Opening the
 * device holds the lowest free number for a moment, so it is done before there
 * is a second thread to notice.
 */
void memsc_route_before_clone(struct memsc_thread *thread, unsigned long flags)
{
	if (thread->suspended)
		return;
	ask_workers_to_leave(thread, MEMSC_IOC_MAKE_ROOM);
	if (flags & CLONE_NEWUSER)
		before_confinement(thread);
	else if ((flags & CLONE_THREAD) && may_need_device())
		memsc_keep_device();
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

/*
 * A server that has dropped root needs a worker with its new identity, and may
 * be about to forbid new threads. The first call finds that the old worker no
 * longer fits, and the second replaces it.
 */
static void renew_worker(struct memsc_thread *thread)
{
	static const long no_args[6];
	long result;

	if (memsc_config.threads || (!memsc_config.always && thread->mode == MEMSC_MODE_TRAP))
		return;
	for (int i = 0; i < 2; i++)
		memsc_route(thread, __NR_getppid, no_args, 0, &result);
}

static void before_limit(struct memsc_thread *thread, int resource)
{
	/* A lower limit may leave no number on which to open it. */
	if (resource == RLIMIT_NOFILE && will_forward())
		memsc_keep_device();
	else if (resource == RLIMIT_NPROC)
		renew_worker(thread);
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
	case __NR_setrlimit:
		before_limit(thread, (int)args[0]);
		break;
	case __NR_prlimit64:
		if (args[2])
			before_limit(thread, (int)args[1]);
		break;
	default:
		if (memsc_confines(nr))
			before_confinement(thread);
	}
}

/* What the router does around these is harmless if the caller is the child. */
static bool concerns_process(long nr)
{
	return nr == __NR_seccomp || nr == __NR_prctl || nr == __NR_unshare || nr == __NR_setns;
}

bool memsc_hook(struct memsc_thread *thread, long nr, const long args[6], long *result)
{
	if (nr == __NR_rt_sigaction) {
		*result = memsc_signals_action(args);
		return true;
	}
	memsc_sends_before(thread, nr, args);
	/* A vfork child has descriptors and credentials of its own. */
	if (thread->suspended &&
	    !(thread->suspended == MEMSC_SHARED_FOR_GOOD && concerns_process(nr)))
		return false;

	switch (nr) {
	case __NR_seccomp:
		return hook_seccomp(thread, args, result);
	case __NR_prctl:
		return hook_prctl(thread, args, result);
	case __NR_close_range:
		if (!(args[2] & CLOSE_RANGE_UNSHARE))
			return false;
		*result = trap_without_workers(thread, nr, args);
		return true;
	case __NR_sched_setaffinity:
		if (!memsc_config.affinity_matters)
			return false;
		*result = trap(nr, args);
		memsc_policy_moved(thread);
		return true;
	case __NR_unshare:
	case __NR_setns:
		*result = trap_without_workers(thread, nr, args);
		return true;
	default:
		before_call(thread, nr, args);
		return false;
	}
}
