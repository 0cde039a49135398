/* SPDX-License-Identifier: MIT */
/*
 * The scheduler's state.
 *
 * A fiber is one of the program's threads. A carrier is a kernel thread that
 * runs fibers. A seat is the right to pick the next fiber, with a queue and a
 * ring; there are as many as the user asked for. A carrier whose fiber does not
 * come back loses its seat to another.
 *
 * Latches nest in the order futex bucket or roster, crew, seat.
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
#define CLOSED_MASK (~SIGNAL_BIT(SIGSYNCCALL))

/* The bits of a fiber's state. */
enum {
	FIBER_DETACHED = 1 << 0, /* from any carrier; with FIBER_WOKEN, it is queued */
	FIBER_WOKEN = 1 << 1, /* it must look again at what it is waiting for */
	FIBER_ASLEEP = 1 << 2, /* attached, and in the kernel's futex on the state */
	FIBER_BOUND = 1 << 3, /* it keeps its carrier for good */
	FIBER_HELD = 1 << 4, /* it keeps its carrier, on which signals may be pending for it */
	FIBER_MAIL = 1 << 5, /* it has letters */
	FIBER_ALERT = 1 << 6, /* a signal that it does not block ends its wait */
	FIBER_POLLING = 1 << 7, /* perhaps on a signalfd, so any signal is a letter and ends that */
};

/* What signal handlers have run. */
enum {
	HANDLED = 1 << 0,
	HANDLED_WITHOUT_RESTART = 1 << 1,
};

/* A fiber's place in a seat's heap of deadlines. */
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
	struct seat *home;
	struct memsc_fiber *next; /* in a seat's queue, or among the unused */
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

	/* Guarded by the latch of the address's bucket. */
	const volatile int *futex;
	unsigned int futex_bits;
	struct memsc_fiber *futex_next, *futex_previous;

	/* Guarded by the latch of the seat that has the timer or the call. */
	struct timer timer;
	unsigned int call_state; /* enum memsc_state */
	long call_result;

	/* Guarded by the roster's latch. */
	struct letter *letters, *last_letter;
	signals_t sent; /* may be pending on its carrier; its handlers add to this too */
	unsigned int index, generation;
	bool tainted; /* its kernel thread's context is unlike the carriers' */
	bool settled; /* it is bound, and the kernel has its name */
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
	struct memsc_fiber *wearing; /* the fiber whose mask it has kept, if any */
	signals_t mask; /* but for what @scheduler has deferred */
	struct seat *seat; /* it may have lost this since */
	bool away; /* in a fiber or a batch, from which it may not return soon */
	bool stalled; /* counted in struct stalls */
	int tid;

	/* Guarded by the crew's latch. */
	struct carrier *next, *previous;
	struct carrier *next_spare;
	unsigned int is_spare;
	unsigned int broadcasts; /* the number that have reached it */
};

enum seat_status {
	SEAT_VACANT,
	SEAT_ASLEEP,
	SEAT_WANTED, /* vacant, with work to do; a carrier has been sent for */
	SEAT_AWAKE,
};

/* The latch guards all of it. */
struct seat {
	struct latch latch;
	enum seat_status status;
	struct carrier *holder;
	struct memsc_fiber *first, *last;
	unsigned int count;
	unsigned int round; /* fibers to run before the ring has its turn */
	unsigned long progress;
	unsigned long progress_seen; /* by the monitor */
	bool brisk; /* its fibers have lately run only for moments */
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
	unsigned int carriers; /* that have lost their seat in one, and are still in that fiber */
	unsigned int in_a_row;
	unsigned int calm_ticks; /* since the last */
	unsigned int wary_ticks; /* for which any fiber may hold a spin lock */
};

struct scheduler {
	unsigned long epoch; /* a forked child has another, and starts afresh */
	int pid;
	struct memsc_scheduling settings;
	bool batches; /* the rings have no workers */
	bool has_fsgsbase;
	bool may_spin; /* each seat can have a CPU */
	bool disbanded; /* every fiber is bound, or about to be */
	bool closing; /* the monitor and carriers without a fiber are to exit */
	bool closed; /* they have, and futexes are the kernel's again */
	struct seat *seats;
	unsigned int nr_seats;
	unsigned int idle_seats; /* vacant or asleep */
	struct bucket *buckets;
	struct stalls stalls;

	struct latch roster; /* guards this group */
	struct memsc_fiber *chunks[MAX_FIBERS / FIBER_CHUNK];
	unsigned int nr_made, nr_live;
	struct memsc_fiber *unused;
	struct letter *unused_letters;
	unsigned int nr_letters;
	unsigned int next_seat;

	struct latch crew; /* guards this group */
	struct carrier *carriers; /* a circle, with the monitor and the first thread in it */
	unsigned int nr_carriers;
	struct carrier *spares;
	struct carrier *monitor;

	struct memsc_fiber *founder; /* the thread that started all this, and is bound */
	signals_t founder_open; /* what it does not block */
	signals_t open; /* at least all that detached fibers do not block */
	int monitor_tid;
	bool monitor_dozes;
	unsigned int monitor_poked;
	signals_t watched; /* by the monitor, at this moment */
	unsigned int settle_requests, settled;
	unsigned int failed_spawns;
};

extern memsc_hidden struct scheduler memsc_scheduler;

static inline void count_call(unsigned int outcome)
{
	if (memsc_unlikely(memsc_scheduler.settings.counts))
		memsc_scheduling_count(this_thread(), outcome);
}

#define for_each_seat(each)                             \
	for (struct seat *each = memsc_scheduler.seats; \
	     each < memsc_scheduler.seats + memsc_scheduler.nr_seats; each++)

#endif
