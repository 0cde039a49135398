/* SPDX-License-Identifier: MIT */
/* How the other threads get the monitor's attention. */
#ifndef MEMSC_MONITOR_WAKE_H
#define MEMSC_MONITOR_WAKE_H

#include "changes.h"

/* musl sends it only to particular threads, so the monitor can have its own. */
#define WAKE_SIGNAL HOST_TIMER_SIGNAL
#define UNWATCHED                                                         \
	(SIGNAL_BIT(HOST_TIMER_SIGNAL) | SIGNAL_BIT(HOST_CANCEL_SIGNAL) | \
	 SIGNAL_BIT(HOST_BROADCAST_SIGNAL) | SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))

/*
 * The signals that the monitor must catch for detached fibers. Like the kernel, it leaves to the
 * main thread those that the main thread does not block.
 */
static inline signals_t signals_to_watch(void)
{
	return load(memsc_scheduler.unblocked) & ~load(memsc_scheduler.main_unblocked) & ~UNWATCHED;
}

/* Has the monitor look at everything now. Its pause_until() is the mirror image. */
static inline void monitor_wake(void)
{
	struct scheduler *scheduler = &memsc_scheduler;

	if (exchange(scheduler->monitor_woken, true))
		return;
	if (load(scheduler->watched))
		memsc_trap(__NR_tgkill, scheduler->pid, scheduler->monitor_tid, WAKE_SIGNAL);
	else
		wake_sleeper(&scheduler->monitor_woken);
}

/* Has it look within a tick. A full barrier must lie between the change and this. */
static inline void monitor_resume(void)
{
	if (load(memsc_scheduler.monitor_idle) && exchange(memsc_scheduler.monitor_idle, false))
		monitor_wake();
}

#endif
