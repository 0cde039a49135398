/* SPDX-License-Identifier: MIT */
/*
 * Decides which sends are deferred, and puts them into the outbox. This needs no ring, no signal
 * stub and no rewritten C library: the module keeps every other call on a socket behind the
 * deferred bytes, and hears of closes that the router does not see.
 */
#ifndef MEMSC_SENDS_H
#define MEMSC_SENDS_H

#include "config.h"
#include "memsc_sends_abi.h"
#include "perthread.h"

/* A thread that forwards its calls also forwards its sends, unless it was told to defer them. */
static inline bool memsc_may_defer(const struct memsc_thread *thread)
{
	return thread->mode == MEMSC_MODE_TRAP ? memsc_config.sends != MEMSC_SENDS_DIRECT :
						 memsc_always_defers();
}

/* The MEMSC_SEND_* bit of a call, or 0. */
static inline unsigned int memsc_send_call(long nr)
{
	switch (nr) {
	case __NR_write:
		return MEMSC_SEND_WRITE;
	case __NR_writev:
		return MEMSC_SEND_WRITEV;
	case __NR_sendto:
		return MEMSC_SEND_SENDTO;
	case __NR_sendmsg:
		return MEMSC_SEND_SENDMSG;
	default:
		return 0;
	}
}

/*
 * For a send that has failed the fast-path test; @call is its bit. Returns MEMSC_DEFERRED, with
 * the call's value in @result. Otherwise the call has not been made, and this is
 * the reason, or 0 if it is not known to be a send that could be deferred.
 */
memsc_hidden unsigned int memsc_sends_offer(struct memsc_thread *thread, unsigned int call,
					    const long args[6], long *result);

#endif
