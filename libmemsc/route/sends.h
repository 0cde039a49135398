/* SPDX-License-Identifier: MIT */
/*
 * Deferred sends: which calls go into the outbox. This needs no ring, no signal
 * stub and no rewritten C library. The module keeps every other call on a socket
 * behind its bytes, and hears of closes that the router does not.
 */
#ifndef MEMSC_SENDS_H
#define MEMSC_SENDS_H

#include "memsc_sends_abi.h"
#include "route.h"

/* True while every send and close has to be offered. The fast-path test is then off. */
extern memsc_hidden bool memsc_deferring;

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
 * For such a call that has failed the fast-path test. Returns MEMSC_DEFERRED, with
 * the call's value in @result. Otherwise the call has not been made, and this is
 * the reason, or 0 if it is not known to be a send that could be deferred.
 */
memsc_hidden unsigned int memsc_sends_offer(struct memsc_thread *thread, long nr,
					    const long args[6], long *result);

/* Before a close, and before each call with MEMSC_T_HOOK. */
memsc_hidden void memsc_sends_before(const struct memsc_thread *thread, long nr,
				     const long args[6]);

/* Has each thread ask again before it defers another send. */
memsc_hidden void memsc_sends_revoke(void);

/* Brings the fast-path test back if the module has stopped the outbox. */
memsc_hidden void memsc_sends_review(void);

#endif
