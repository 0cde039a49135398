/* SPDX-License-Identifier: MIT */
/*
 * Local calls in a process with threads. Between the client's look at a descriptor and the trap,
 * another thread's dup2() may put a stand-in there. A call that would fail on that is repeated. One
 * that would succeed is short, and pins its descriptor, for which dup2() waits.
 *
 * Each @seen is what locals_replacements() gave before that look.
 */
#ifndef MEMSC_DOMAIN_LOCALS_H
#define MEMSC_DOMAIN_LOCALS_H

#include "process.h"

static inline unsigned int locals_replacements(void)
{
	return __atomic_load_n(&this_process()->replacements, __ATOMIC_SEQ_CST);
}

/* For dup2(), once it has changed the entry of @fd. Returns when that has no pins. */
void locals_note_replacement(int fd);

/* Makes a call that needs a pin, and returns LOCAL for any other. Handlers must be postponed. */
long locals_trap_pinned(long nr, const long args[6], unsigned int seen);

/* Whether the client must make the trap of any other call, so as to see its result. */
bool locals_may_be_replaced(long nr);

bool locals_must_repeat(long nr, const long args[6], long result, unsigned int seen);

#endif
