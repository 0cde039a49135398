/* SPDX-License-Identifier: MIT */
/*
 * A fiber is one of the program's threads. It is attached while it is on a carrier, which is a
 * kernel thread, and detached while it is parked or in a run queue.
 */
#ifndef MEMSC_FIBER_H
#define MEMSC_FIBER_H

#include "atomics.h"
#include "heap.h"
#include "host.h"
#include "kernel.h"
#include "list.h"

/* The bits of a fiber's state. */
enum {
	FIBER_DETACHED = 1 << 0, /* with FIBER_WOKEN, it is in a run queue */
	FIBER_WOKEN = 1 << 1, /* it must look again at what it is waiting for */
	FIBER_ASLEEP = 1 << 2, /* attached, and in the kernel's futex on the state */
	FIBER_BOUND = 1 << 3, /* it keeps its carrier for good */
	FIBER_PINNED = 1 << 4, /* it keeps its carrier, on which signals may be pending for it */
	FIBER_SIGNAL_PENDING = 1 << 5, /* signals are to be put on its list, or are there */
	FIBER_ALERT = 1 << 6, /* a signal ends its wait */
	FIBER_POLLING = 1 << 7, /* it may be polling a signalfd, so blocked signals alert it too */
};

/* Memory that has been a fiber stays one, so that waking it late does no harm. */
struct memsc_fiber {
	void *stack_pointer; /* while it is not running */
	struct pthread *thread;
	unsigned int state;
	int tid; /* as the program knows it, or 0 if this is unused */
	struct carrier *carrier; /* the last; stays the same only in a critical section */
	struct runqueue *home; /* the run queue from which it last ran */
	struct memsc_link link; /* in a run queue, or among the unused */
	int kernel_tid; /* of @carrier */
	unsigned int sse_control;
	unsigned short x87_control;

	/* These are the fiber's own, and its signal handlers'. */
	volatile bool critical;
	bool is_scheduler; /* it stands for a carrier between two fibers */
	bool yielding;
	bool exiting;
	bool mask_stale;
	bool moved; /* an earlier carrier may still have its signal mask */
	unsigned int streak; /* calls since it last let others run */
	unsigned int spin_locks; /* that it holds */
	signals_t mask; /* right while it is detached */
	signals_t deferred; /* blocked only until the critical section ends */

	/* Guarded by the lock of the run queue that has the call or the timer. */
	unsigned int call_state; /* enum memsc_state */
	long call_result;
	struct memsc_timer timer;

	/* Guarded by the lock of the address's bucket. */
	const volatile int *futex;
	unsigned int futex_bits;
	struct memsc_link futex_link;

	/* Guarded by the thread table's lock. */
	struct memsc_list pending; /* signals that have come while it was detached */
	signals_t sent; /* may be pending on its carrier; its handlers add to this too */
	unsigned int index, generation;
	bool own_context; /* its kernel thread has settings that the other carriers lack */
	bool fully_bound; /* it is bound, and the kernel has its name */
	char name[16];

	volatile int *clear_tid;
	void *mapping; /* to unmap once it has exited */
	size_t mapping_size;
	int exit_code;
};

static inline bool is_bound(const struct memsc_fiber *fiber)
{
	return read_once(fiber->state) & FIBER_BOUND;
}

static inline bool is_alerted(const struct memsc_fiber *fiber)
{
	return read_once(fiber->state) & FIBER_ALERT;
}

#endif
