/* SPDX-License-Identifier: MIT */
/*
 * The monitor: a kernel thread that runs no fiber, and so never changes its context. It owns the
 * rings, starts the carriers, takes run queues from those that are stuck, and catches the process's
 * signals for fibers that are detached.
 */
#ifndef MEMSC_MONITOR_H
#define MEMSC_MONITOR_H

#include "carrier.h"

/* Returns once the rings and a first carrier are ready. False if they cannot be had. */
memsc_hidden bool memsc_monitor_start(struct carrier *parent);

/* Returns once each of the process's signals is pending, or has been given to a fiber. */
memsc_hidden void memsc_monitor_flush_signals(void);

#endif
