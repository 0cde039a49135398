/* SPDX-License-Identifier: MIT */
/*
 * Guesses whether a call would block. The call itself is never changed or replaced by another, so
 * a wrong guess costs a thread or a wait, and never gives a wrong result.
 */
#ifndef MEMSC_PROBE_H
#define MEMSC_PROBE_H

#include "calls.h"

enum memsc_outlook {
	MEMSC_RUNS,
	MEMSC_BLOCKS,
	MEMSC_PARKS, /* its pipe or socket is not ready, and nothing else can end the call */
};

/* What a call waits for, and what tells its file from a later one with the same number. */
struct memsc_need {
	int fd;
	int access;
	bool writes;
	unsigned long device, inode;
};

/* For a worker. Fills @need if the call parks. */
memsc_hidden enum memsc_outlook memsc_probe(long nr, const long args[6], struct memsc_need *need);

/*
 * Whether the ring's owner can make the call without waiting for another party. Unless it is
 * @alone, a helper may be about to use the same file.
 */
memsc_hidden bool memsc_safe_for_owner(long nr, const long args[6], bool ordered, bool alone);

/*
 * Whether the calling thread's seccomp filter ends the call at once. The owner must then make it: a
 * helper would be killed in its place, or take its SIGSYS. Needs the module.
 */
memsc_hidden bool memsc_filter_refuses(long nr, const long args[6]);

/* The calls for which memsc_safe_for_owner() holds whatever their arguments. */
static inline bool memsc_safe_unprobed(long nr, bool ordered)
{
	if (memsc_traits(nr) & (MEMSC_T_OPENS | MEMSC_T_WAITS | MEMSC_T_IN | MEMSC_T_OUT))
		return false;
	/* A sync waits for the disk, and would hold up the calls that follow. */
	return ordered || !(nr == __NR_fsync || nr == __NR_fdatasync || nr == __NR_sync ||
			    nr == __NR_syncfs || nr == __NR_sync_file_range || nr == __NR_msync);
}

/* Whether a transfer on the descriptor would wait before it has moved anything. */
memsc_hidden bool memsc_file_would_wait(long fd, bool writes);

/* Whether @need's descriptor still is what it was. */
memsc_hidden bool memsc_same_file(const struct memsc_need *need);

#endif
