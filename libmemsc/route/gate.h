/* SPDX-License-Identifier: MIT */
/*
 * The gate guards the router's own system calls, for which a seccomp filter may kill. A thread
 * enters before it makes one, and leaves afterwards. The first thread to enter checks the filters
 * that the process has inherited. The gate is closed before another filter is installed, and opens
 * again if that allows those calls. While it is closed the process is halted: it forwards nothing.
 */
#ifndef MEMSC_GATE_H
#define MEMSC_GATE_H

#include "filter.h"
#include "stats.h"

/* Added to memsc_halts for each time that the gate has been closed. */
#define MEMSC_GATE_CLOSED 256

/* Nonzero if nothing may be posted. The low byte is the reason for a permanent halt. */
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

/*
 * The outcome to count where there is no /dev/memsc. A sandbox may hide that of a loaded module,
 * and /sys too. It makes only the calls that an attempt to open the device does.
 */
memsc_hidden unsigned int memsc_explain_missing_device(void);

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
 * Enters even a closed gate, unless it was closed for all threads. This is for a thread that has a
 * ring: it gives that up before it installs a filter, so no other kind of filter can bind it.
 */
memsc_hidden bool memsc_gate_enter_with_ring(void);

/*
 * Blocks all signals, for work of several steps. @entered is what one of the two functions above
 * has returned. If this returns false, the caller is not inside.
 */
memsc_hidden bool memsc_gate_mask(bool entered, unsigned long *old_mask);
memsc_hidden void memsc_gate_leave_masked(unsigned long old_mask);

static inline bool memsc_gate_enter_masked(unsigned long *old_mask)
{
	return memsc_gate_mask(memsc_gate_enter(), old_mask);
}

/* True if it was open. With @for_all_threads, waits up to a second for the others to leave. */
memsc_hidden bool memsc_gate_close(bool for_all_threads);
memsc_hidden void memsc_gate_reopen(bool for_all_threads);

/* Closes the gate for good, once the threads inside have left. Those with rings may still enter. */
memsc_hidden void memsc_gate_drain(void);

/* memsc_filters_verdict(), for calls outside the gate. It first checks the inherited filters. */
memsc_hidden enum memsc_verdict memsc_gate_verdict(unsigned int purpose);

/* Sleeps for less than a second, with a call that is allowed inside the gate. */
memsc_hidden void memsc_gate_sleep(long ns);

#endif
