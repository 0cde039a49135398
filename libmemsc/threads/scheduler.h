/* SPDX-License-Identifier: MIT */
/*
 * The scheduler's state.
 *
 * A fiber is one of the program's threads. A carrier is a kernel thread that
 * runs fibers. A run queue is the right to pick the next fiber, with a queue and a
 * ring; there are as many as the user asked for. A carrier whose fiber does not
 * come back loses its run queue to another.
 *
 * Locks nest in the order futex bucket or thread table, carriers, run queue.
 */
#ifndef MEMSC_SCHEDULER_H
#define MEMSC_SCHEDULER_H

#include "mutex.h"
#include "fibers.h"
#include "scheduling.h"

#define FIBER_CHUNK 256
#define MAX_FIBERS (1 << 18)

/* Bit n - 1 stands for signal n. */
typedef unsigned long signals_t;

#define SIGNAL_BIT(signal) (1UL << ((signal)-1))
/* The mask of a kernel thread that runs no fiber. */
#define IDLE_MASK (~SIGNAL_BIT(SIGSYNCCALL))

/* The bits of a fiber's state. */
enum {
	FIBER_DETACHED = 1 << 0, /* from any carrier; with FIBER_WOKEN, it is queued */
	FIBER_WOKEN = 1 << 1, /* it must look again at what it is waiting for */
	FIBER_ASLEEP = 1 << 2, /* attached, and in the kernel's futex on the state */
	FIBER_BOUND = 1 << 3, /* it keeps its carrier for good */
	FIBER_PINNED = 1 << 4, /* it keeps its carrier, on which signals may be pending for it */
	FIBER_SIGNAL_PENDING = 1 << 5, /* it has pending signals */
	FIBER_ALERT = 1 << 6, /* a signal that it does not block ends its wait */
	FIBER_POLLING =
		1 << 7, /* perhaps on a signalfd, so any signal is a pending signal and ends that */
};

/* What signal handlers have run. */
enum {
	HANDLED = 1 << 0,
	HANDLED_WITHOUT_RESTART = 1 << 1,
};

/* A fiber's place in a run queue's heap of deadlines. */
struct timer {
	moment_t deadline; /* 0 while it is in no heap */
	struct timer *child, *sibling, *before;
};

/* Memory that has been a fiber stays one, so that waking it late does no harm. */
struct memsc_fiber {
	void *stack_pointer; /* while it is not running */
	struct pthread *thread;
	unsigned int state;
	int tid; /* as the program knows it, or 0 if this is unused */
	struct carrier *carrier; /* the last; stays the same only in a critical section */
	int kernel_tid; /* of @carrier */
	struct runqueue *home;
	struct memsc_fiber *next; /* in a run queue's queue, or among the unused */
	unsigned int sse_control;
	unsigned short x87_control;

	/* These are the fiber's own, and its signal handlers'. */
	volatile bool critical;
	bool is_scheduler; /* it stands for a carrier between two fibers */
	bool yielding;
	bool exiting;
	bool mask_stale;
	bool moved; /* an earlier carrier may still wear its mask */
	unsigned int streak; /* calls since it last let others run */
	unsigned int spin_locks; /* that it holds */
	signals_t mask; /* right while it is detached */
	signals_t deferred; /* blocked only until the critical section ends */

	/* Guarded by the lock of the address's bucket. */
	const volatile int *futex;
	unsigned int futex_bits;
	struct memsc_fiber *futex_next, *futex_previous;

	/* Guarded by the lock of the run queue that has the timer or the call. */
	struct timer timer;
	unsigned int call_state; /* enum memsc_state */
	long call_result;

	/* Guarded by the thread table's lock. */
	struct pending_signal *pending, *last_pending;
	signals_t sent; /* may be pending on its carrier; its handlers add to this too */
	unsigned int index, generation;
	bool own_context; /* its kernel thread's context is unlike the carriers' */
	bool fully_bound; /* it is bound, and the kernel has its name */
	char name[16];

	volatile int *clear_tid;
	void *mapping; /* to unmap once it has exited */
	size_t mapping_size;
	int exit_code;
};

struct carrier {
	struct pthread thread; /* the thread pointer between two fibers */
	struct memsc_fiber scheduler;
	struct memsc_fiber *fiber; /* the last that it ran */
	struct memsc_fiber *mask_owner; /* the fiber whose mask it has kept, if any */
	signals_t mask; /* but for what @scheduler has deferred */
	struct runqueue *rq; /* it may have lost this since */
	bool may_stall; /* in a fiber or a batch, from which it may not return soon */
	bool stalled; /* counted in struct stalls */
	int tid;

	/* Guarded by the carriers' lock. */
	struct carrier *next, *previous;
	struct carrier *next_spare;
	unsigned int is_spare;
	unsigned int broadcasts; /* the number that have reached it */
};

enum runqueue_status {
	RUNQUEUE_UNOWNED,
	RUNQUEUE_ASLEEP,
	RUNQUEUE_NEEDS_CARRIER, /* vacant, with work to do; a carrier has been sent for */
	RUNQUEUE_AWAKE,
};

/* The lock guards all of it. */
struct runqueue {
	struct mutex lock;
	enum runqueue_status status;
	struct carrier *owner;
	struct memsc_fiber *first, *last;
	unsigned int count;
	unsigned int round; /* fibers to run before the ring has its turn */
	unsigned long progress;
	unsigned long progress_seen; /* by the monitor */
	bool short_runs; /* its fibers have lately run only for moments */
	bool eager; /* it may steal a fiber that is alone in its queue */
	struct timer *timers;

	struct memsc_client ring;
	union slot *slots; /* one for each entry */
	unsigned int tail; /* where the ring's stream goes on */
	unsigned int free_slot; /* or 0 */
	unsigned int used_slots;
	unsigned int in_flight;
	__u64 posted;
	bool unsubmitted; /* a batch ring has calls that nobody has entered for */
} __attribute__((aligned(64)));

/* See stalls.h. Only the monitor writes the last three. */
struct stalls {
	unsigned int
		carriers; /* that have lost their run queue in one, and are still in that fiber */
	unsigned int in_a_row;
	unsigned int calm_ticks; /* since the last */
	unsigned int suspect_ticks; /* for which any fiber may hold a spin lock */
};

struct scheduler {
	unsigned long epoch; /* a forked child has another, and starts afresh */
	int pid;
	struct memsc_scheduling settings;
	bool batches; /* the rings have no workers */
	bool has_fsgsbase;
	bool may_spin; /* each run queue can have a CPU */
	bool all_bound; /* every fiber is bound, or about to be */
	bool closing; /* the monitor and carriers without a fiber are to exit */
	bool closed; /* they have, and futexes are the kernel's again */
	struct runqueue *runqueues;
	unsigned int nr_runqueues;
	unsigned int idle_runqueues; /* vacant or asleep */
	struct bucket *buckets;
	struct stalls stalls;

	struct mutex table_lock; /* guards this group */
	struct memsc_fiber *chunks[MAX_FIBERS / FIBER_CHUNK];
	unsigned int nr_made, nr_live;
	struct memsc_fiber *unused;
	struct pending_signal *unused_pending;
	unsigned int nr_pending;
	unsigned int next_runqueue;

	struct mutex carriers_lock; /* guards this group */
	struct carrier *carriers; /* a circle, with the monitor and the main thread in it */
	unsigned int nr_carriers;
	struct carrier *spares;
	struct carrier *monitor;

	struct memsc_fiber *main_thread; /* the thread that started all this, and is bound */
	signals_t main_unblocked; /* what it does not block */
	signals_t unblocked; /* at least all that detached fibers do not block */
	int monitor_tid;
	bool monitor_idle;
	unsigned int monitor_woken;
	signals_t watched; /* by the monitor, at this moment */
	unsigned int flush_requests, flushes;
	unsigned int failed_spawns;
};

extern memsc_hidden struct scheduler memsc_scheduler;

static inline void count_call(unsigned int outcome)
{
	if (memsc_unlikely(memsc_scheduler.settings.counts))
		memsc_scheduling_count(this_thread(), outcome);
}

#define for_each_runqueue(each)                                 \
	for (struct runqueue *each = memsc_scheduler.runqueues; \
	     each < memsc_scheduler.runqueues + memsc_scheduler.nr_runqueues; each++)

#endif
