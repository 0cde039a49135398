/* SPDX-License-Identifier: MIT */
/*
 * Attempts: making as much of a call as can be made without waiting for another party. Nothing here
 * knows of rings, jobs or threads.
 */
#ifndef MEMSC_ATTEMPT_H
#define MEMSC_ATTEMPT_H

#include "probe.h"

enum memsc_outcome {
	MEMSC_ENDED,
	MEMSC_PARKS, /* attempt it again when the file in its first argument is ready */
	MEMSC_BLOCKS, /* only memsc_attempt_blocking() can go on with it */
};

/* What the attempts at one call have done and learnt. It starts as zeros. */
struct memsc_progress {
	long done; /* bytes; for sendmmsg, messages */
	unsigned char file; /* enum memsc_file */
	unsigned char futile; /* attempts in a row that found nothing to do */
	bool exact; /* in: a tracer or a filter is to see the call itself move the bytes */
	bool whole; /* a short count does not end it */
	bool parked; /* it has been found fit to park */
	bool writes; /* which readiness it waits for */
	bool connecting;
	/* The first attempt has checked the caller's rights, and the rest depends on none. */
	bool portable;
};

memsc_hidden enum memsc_outcome memsc_attempt(long nr, const long args[6], bool ordered,
					      struct memsc_progress *progress, long *result);

/* Makes the rest of the call. -EINTR if a signal has ended the wait; it can then be repeated. */
memsc_hidden long memsc_attempt_blocking(long nr, const long args[6],
					 struct memsc_progress *progress);

/* For a call that is given up. Leaves no connection in the making. */
memsc_hidden void memsc_attempt_abandon(const long args[6], const struct memsc_progress *progress);

/* A connect() that does not wait, whatever the socket's mode. */
memsc_hidden long memsc_connect_at_once(const long args[6]);

/* transfer.c: memsc_attempt() for the calls with MEMSC_T_IN or MEMSC_T_OUT. */
memsc_hidden enum memsc_outcome memsc_attempt_transfer(long nr, const long args[6],
						       struct memsc_progress *progress,
						       long *result);

/* The calls that an attempt simply makes, whatever their arguments. */
static inline bool memsc_never_waits(long nr, bool ordered)
{
	if ((memsc_traits(nr) & (MEMSC_T_WAITS | MEMSC_T_IN | MEMSC_T_OUT)) || nr == __NR_close)
		return false;
	/* A sync waits for the disk, and would hold up the calls that follow. */
	return ordered || !(nr == __NR_fsync || nr == __NR_fdatasync || nr == __NR_sync ||
			    nr == __NR_syncfs || nr == __NR_sync_file_range || nr == __NR_msync);
}

#endif
