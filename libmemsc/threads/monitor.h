/* SPDX-License-Identifier: MIT */
/*
 * The monitor: a kernel thread that runs no fiber, and so never changes its
 * context. It owns the rings, starts the carriers, takes run queues from those that
 * are stuck, and catches the process's signals for fibers that are detached.
 */
#ifndef MEMSC_MONITOR_H
#define MEMSC_MONITOR_H

#include "scheduler.h"

/* Returns once the rings are ready. False if they cannot be had. */
memsc_hidden bool memsc_monitor_start(struct carrier *parent);
/* Has it look at everything now. */
memsc_hidden void memsc_monitor_wake(void);
/* For a fiber that has detached with these signals not blocked. */
memsc_hidden void memsc_monitor_watch(signals_t open);

/* Returns once each of the process's signals is pending, or has been given to a fiber. */
memsc_hidden void memsc_monitor_flush_signals(void);

/* Has it look within a tick. The change that it is to see comes before a full barrier. */
static inline void memsc_monitor_resume(void)
{
	if (load(memsc_scheduler.monitor_idle) && exchange(memsc_scheduler.monitor_idle, false))
		memsc_monitor_wake();
}

#endif
