/* SPDX-License-Identifier: MIT */
/*
 * Whether the process forwards at all, and whether the router may make calls of
 * its own. A seccomp filter may kill for those, so each one is made inside the
 * gate. The first thread to enter judges the filters that the process has
 * inherited. The gate is closed before another filter goes in, and opens again
 * if that allows them all.
 */
#ifndef MEMSC_GATE_H
#define MEMSC_GATE_H

#include "stats.h"

/* Added to memsc_halts for each time that the gate has been closed. */
#define MEMSC_GATE_CLOSED 256

/* Nonzero if nothing may be posted. The low byte is a lasting reason. */
extern memsc_hidden unsigned long memsc_halts;

static inline bool memsc_halted(void)
{
	return __atomic_load_n(&memsc_halts, __ATOMIC_RELAXED);
}

static inline bool memsc_gate_closed(void)
{
	return __atomic_load_n(&memsc_halts, __ATOMIC_SEQ_CST) >= MEMSC_GATE_CLOSED;
}

/* The outcome to count while the process is halted. */
static inline unsigned int memsc_halt_reason(void)
{
	unsigned int lasting = __atomic_load_n(&memsc_halts, __ATOMIC_RELAXED) % MEMSC_GATE_CLOSED;

	return lasting ? lasting : MEMSC_BOUNCE_SECCOMP;
}

/* Ends forwarding in this process and in those that it forks. */
memsc_hidden void memsc_halt(unsigned int reason);

/* Halts, and returns true, if this -errno from opening the device will last. */
memsc_hidden bool memsc_halt_for_device(int error);

/* The outcome to count if the gate could not be entered, or the process is halted. */
memsc_hidden unsigned int memsc_gate_refusal(void);

/*
 * False if the gate is closed, or there is no descriptor with which to ask about
 * the inherited filters. The caller is then not inside.
 */
memsc_hidden bool memsc_gate_enter(void);
memsc_hidden void memsc_gate_leave(void);

/*
 * For a thread whose call was posted before the gate closed. Only a filter for
 * all threads can have reached such a thread, so only that makes this fail.
 */
memsc_hidden bool memsc_gate_enter_to_cancel(void);

/* memsc_gate_enter() with all signals blocked in between, for work of several steps. */
memsc_hidden bool memsc_gate_enter_masked(unsigned long *old_mask);
memsc_hidden void memsc_gate_leave_masked(unsigned long old_mask);

/*
 * The same for a thread that still has its ring. A thread gives that up before
 * it installs a filter, so only one for all threads can have reached it.
 */
memsc_hidden bool memsc_gate_enter_with_ring(unsigned long *old_mask);

/* True if it was open. With @for_all_threads, waits up to a second for the others to leave. */
memsc_hidden bool memsc_gate_close(bool for_all_threads);
memsc_hidden void memsc_gate_reopen(bool for_all_threads);

/* For a gate that was closed for all threads and stays closed, though no filter went in. */
memsc_hidden void memsc_gate_unseal(void);

#endif
