/* SPDX-License-Identifier: MIT */
/*
 * Pending signals. An attached fiber gets a real signal, and is pinned to its carrier while that is
 * pending. A detached one gets an entry on its list, and raises the signal itself when it runs
 * again. So it is always the kernel that runs a handler, kills, stops or wakes sigwait().
 */
#ifndef MEMSC_PENDING_H
#define MEMSC_PENDING_H

#include "scheduler.h"

/* Sends a signal to a virtual id, as tkill() or, with @info, rt_tgsigqueueinfo() does. */
memsc_hidden long memsc_pending_send(struct memsc_fiber *self, int tid, int signal,
				     const siginfo_t *info);
/* Passes on a signal for the whole process, which the monitor has caught. */
memsc_hidden void memsc_pending_forward(const siginfo_t *info);

/* Sends the running fiber a real signal. Returns 0 or -errno. */
memsc_hidden long memsc_pending_raise(struct memsc_fiber *self, const siginfo_t *info);
/* Raises the signals on the fiber's list. They arrive when the critical section ends. */
memsc_hidden void memsc_pending_deliver(struct memsc_fiber *self);
/* Empties the list, under the thread table's lock. */
memsc_hidden void memsc_pending_discard(struct memsc_fiber *fiber);

/* Keeps the fiber on its carrier, on which @signals may have become pending. */
memsc_hidden void memsc_pin_for_signals(struct memsc_fiber *self, signals_t signals);
/* Undoes that, and returns true, if none of them is pending. */
memsc_hidden bool memsc_unpin(struct memsc_fiber *self);

/* Queues a signal again, for the calling kernel thread, which is @tid, or for its process. */
memsc_hidden long memsc_requeue_signal(int tid, const siginfo_t *info, bool for_process);

#endif
