/* SPDX-License-Identifier: MIT */
/* Attempts at any call; see transfer.h. Nothing here knows of rings, jobs or threads. */
#ifndef MEMSC_ATTEMPT_H
#define MEMSC_ATTEMPT_H

#include "transfer.h"

memsc_hidden enum attempt_outcome memsc_attempt(struct call_attempt *call, bool ordered);

/* For a call that is given up. Leaves no connection in the making. */
memsc_hidden void memsc_attempt_abandon(const struct call_attempt *call);

/* A connect() that does not wait, whatever the socket's mode. */
memsc_hidden long memsc_connect_at_once(const long args[6]);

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
