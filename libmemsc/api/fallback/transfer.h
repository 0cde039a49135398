/* SPDX-License-Identifier: MIT */
/*
 * An attempt makes as much of a call as can be made without waiting for another party. These are
 * the attempts at transfers: the calls with MEMSC_T_IN or MEMSC_T_OUT. attempt.h has the others.
 */
#ifndef MEMSC_TRANSFER_H
#define MEMSC_TRANSFER_H

#include <errno.h>

#include "probe.h"

enum attempt_outcome {
	ATTEMPT_ENDED,
	ATTEMPT_PARKS, /* attempt it again when the file in its first argument is ready */
	ATTEMPT_BLOCKS, /* only memsc_attempt_blocking() can go on with it */
	ATTEMPT_STARVES, /* it is a shot, and no buffer is free */
};

/* A call, and what the attempts at it have done and learnt. All but the first group start as 0. */
struct call_attempt {
	long nr, args[6];
	unsigned char file; /* enum memsc_file, if known, of the first argument */
	bool exact; /* a tracer or a filter is to see the call itself move the bytes */
	bool shot; /* see MEMSC_ENTRY_SHOT */

	long result; /* once it has ended */
	long done; /* bytes; for sendmmsg, messages */
	unsigned char futile; /* attempts in a row, after the first, that found nothing to do */
	bool begun, waited, connecting, blocks;
	bool parks; /* the last attempt's outcome, which its job has yet to act on */
	bool opened_regular; /* @result is the descriptor of a regular file */
	bool by_edges; /* it is a shot, whose socket polls as ready with nothing to give */
	bool writes; /* which readiness it waits for */
	bool whole; /* a short count does not end it */
	bool can_park, nonblocking; /* what memsc_can_park() has found */
	/* An attempt has checked the caller's rights, and the rest of the call depends on none. */
	bool authorised;
};

static inline enum attempt_outcome attempt_end(struct call_attempt *call, long result)
{
	call->result = result;
	return ATTEMPT_ENDED;
}

memsc_hidden enum attempt_outcome memsc_attempt_transfer(struct call_attempt *call);

/*
 * After ATTEMPT_PARKS: whether only the file's readiness would end a trap's wait. If not, the next
 * attempt ends or blocks.
 */
memsc_hidden bool memsc_can_park(struct call_attempt *call);

/* Makes the rest of any call. -EINTR if a signal has ended the wait; it can then be repeated. */
memsc_hidden long memsc_attempt_blocking(struct call_attempt *call);

/* Whether that has given the call's final @result. An interrupted close has closed its descriptor. */
static inline bool memsc_attempt_is_over(const struct call_attempt *call)
{
	return call->result != -EINTR || call->nr == __NR_close;
}

/* Makes a transfer as if its file were in non-blocking mode. */
memsc_hidden long memsc_transfer_once(long nr, const long args[6]);

#endif
