/* SPDX-License-Identifier: MIT */
/*
 * Keeps signal handlers out of the client. A handler may never return, or make calls of its own, so
 * its signal is blocked and queued again, and delivered when the call has ended. A signal that has no
 * handler is never postponed, so a client can always be killed or stopped.
 */
#ifndef MEMSC_DOMAIN_POSTPONE_H
#define MEMSC_DOMAIN_POSTPONE_H

#include "basics.h"

struct postponement {
	unsigned int depth;
	unsigned int handlers; /* that are running, or have jumped away */
	unsigned long signals; /* bit n - 1 is signal n */
	int wake_fd; /* 0, or 1 more than an eventfd that a postponed signal makes readable */
	bool interrupts; /* a handler without SA_RESTART has returned */
	bool has_mask;
	unsigned long mask; /* to be restored after the handlers */
	int claimant; /* while a fork is pending, the thread that the rest is about; else 0 */
};

extern __thread volatile struct postponement postponement;

void postpone_init(void);

/*
 * A vfork child shares this state, and may be killed inside the client. This discards what another
 * thread has left there, and returns the caller's thread id.
 */
int postpone_claim(void);

static inline void postpone_begin(void)
{
	postponement.depth++;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* The slow half of postpone_end(). */
bool postpone_deliver(void);

/* Runs the postponed handlers. True if there were some, and all had SA_RESTART. */
static inline bool postpone_end(void)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return !--postponement.depth && (postponement.signals || postponement.has_mask) &&
	       postpone_deliver();
}

/* For ppoll() and its like: sets the signal mask for the wait, and returns the one before. */
unsigned long postpone_set_mask(const unsigned long *mask);

/* Restores that. If the wait was @interrupted, its handlers run first, as after a trap. */
void postpone_restore_mask(unsigned long before, bool interrupted);

#endif
