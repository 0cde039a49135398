/* SPDX-License-Identifier: MIT */
/*
 * Keeps signal handlers out of the client. A handler may never return, or make calls of its own, so
 * its signal is blocked and queued again, and delivered when the call has ended. A signal that has no
 * handler is never postponed, so a client can always be killed or stopped.
 */
#ifndef MEMSC_DOMAIN_POSTPONE_H
#define MEMSC_DOMAIN_POSTPONE_H

#include "process.h"

extern __thread volatile struct postponement thread_postponement;

/* The child of a vfork has its own, as it may be killed inside the client. */
static inline volatile struct postponement *postponement(void)
{
	return vfork_process ? &vfork_process->postponement : &thread_postponement;
}

void postpone_init(void);

static inline void postpone_begin(void)
{
	postponement()->depth++;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* The slow half of postpone_end(). */
bool postpone_deliver(void);

/* Runs the postponed handlers. True if there were some, and all had SA_RESTART. */
static inline bool postpone_end(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return !--postponement()->depth && (postponement()->signals || postponement()->has_mask) &&
	       postpone_deliver();
}

/*
 * A local trap that may wait or never return. Gives REPEAT if a handler is due before the trap, or
 * the kernel would have restarted it.
 */
long postpone_trap(long nr, const long args[6]);

/* For ppoll() and its like: sets the signal mask for the wait, and returns the one before. */
unsigned long postpone_set_mask(const unsigned long *mask);

/* Restores that. If the wait was @interrupted, its handlers run first, as after a trap. */
void postpone_restore_mask(unsigned long before, bool interrupted);

#endif
