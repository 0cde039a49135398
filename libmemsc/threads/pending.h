/* SPDX-License-Identifier: MIT */
/*
 * Signals for fibers. One that is attached gets a real signal, and keeps its
 * carrier while that is pending. One that is detached gets a pending signal, which it
 * turns into a real signal when it runs again. So it is always the kernel that
 * runs a handler, or kills, stops or wakes sigwait().
 */
#ifndef MEMSC_PENDING_H
#define MEMSC_PENDING_H

#include "scheduler.h"

/* To a virtual id, as tkill() or, with @info, rt_tgsigqueueinfo() does. */
memsc_hidden long memsc_pending_send(struct memsc_fiber *self, int tid, int signal,
				     const siginfo_t *info);
/* For the monitor: a signal for the whole process, which it has caught. */
memsc_hidden void memsc_pending_forward(const siginfo_t *info);

/* Turns the fiber's pending signals into signals that arrive when the critical section ends. */
memsc_hidden void memsc_pending_deliver(struct memsc_fiber *self);
/* For signals that may have become pending on the fiber's carrier. */
memsc_hidden void memsc_pin_for_signals(struct memsc_fiber *self, signals_t signals);
/* True if none is, so that the fiber is no longer held. */
memsc_hidden bool memsc_unpin(struct memsc_fiber *self);
/* Under the thread table's lock. */
memsc_hidden void memsc_pending_discard(struct memsc_fiber *fiber);

/* Queues a signal again, for the calling kernel thread, which is @tid, or for its process. */
memsc_hidden long memsc_requeue_signal(int tid, const siginfo_t *info, bool for_process);

#endif
