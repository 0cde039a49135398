/* SPDX-License-Identifier: MIT */
/*
 * The state that the whole scheduler shares. A forked child starts afresh.
 *
 * Locks nest in this order: a futex's bucket or the thread table, the carriers, a run queue.
 */
#ifndef MEMSC_SCHEDULER_H
#define MEMSC_SCHEDULER_H

#include "fiber.h"
#include "fibers.h"
#include "mutex.h"
#include "scheduling.h"

#define FIBER_CHUNK 256
#define MAX_FIBERS (1 << 18)

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): busy fields have their own lines */
struct scheduler {
	/* Every call reads these, and they seldom change. */
	unsigned long epoch; /* a forked child has another */
	int pid;
	struct memsc_scheduling settings;
	bool batches; /* the rings have no workers */
	bool has_fsgsbase;
	bool plain_switches; /* it has that, and is not @metered */
	bool has_labels; /* the module takes them */
	bool metered; /* see labels.h */
	bool may_spin; /* each run queue can have a CPU */
	bool all_bound; /* every fiber is bound, or about to be */
	bool closing; /* the monitor and carriers without a fiber are to exit */
	bool closed; /* they have, and futexes are the kernel's again */
	unsigned int nr_runqueues;
	struct runqueue *runqueues;
	struct bucket *buckets; /* of futexes */
	struct hint *hints; /* about descriptors */
	unsigned int kernel_waiters; /* nonzero if the kernel may have waiters on private futexes */
	unsigned int suspect_ticks; /* for so long, any fiber may hold a spin lock */
	unsigned int change_waiters; /* see changes.h */
	struct memsc_fiber *main_thread; /* it has started the scheduler, and is bound */
	signals_t main_unblocked; /* the signals that it does not block */
	signals_t unblocked; /* at least all that some detached fiber does not block */

	_Alignas(64) unsigned int idle_runqueues; /* unowned or asleep */
	unsigned int changes;
	unsigned int stalled_carriers; /* see spinlocks.h */

	int monitor_tid;
	bool monitor_idle; /* it has stopped ticking */
	unsigned int monitor_woken;
	signals_t watched; /* the signals that the monitor is waiting for */
	unsigned int flush_requests, flushes;
	unsigned int failed_spawns;
	unsigned int stalls_in_a_row, ticks_since_stall;

	struct mutex carriers_lock; /* guards this group */
	struct memsc_list carriers; /* with the monitor's and the main thread's */
	unsigned int nr_carriers;
	struct memsc_list spares; /* the one that ran last comes first */
	struct carrier *monitor;

	struct mutex table_lock; /* guards this group */
	unsigned int nr_made, nr_live;
	unsigned int next_runqueue;
	unsigned int nr_pending;
	struct memsc_list unused, unused_pending;
	struct memsc_fiber *chunks[MAX_FIBERS / FIBER_CHUNK];
};

extern memsc_hidden struct scheduler memsc_scheduler;

static inline void count_call(long nr, unsigned int outcome)
{
	if (memsc_unlikely(memsc_scheduler.settings.counts))
		memsc_scheduling_count(this_thread(), nr, outcome);
}

#endif
