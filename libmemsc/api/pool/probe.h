/* SPDX-License-Identifier: MIT */
/*
 * Guesses whether a call would block. The call itself is never changed or replaced by another, so
 * a wrong guess costs a thread or a wait, and never gives a wrong result.
 */
#ifndef MEMSC_PROBE_H
#define MEMSC_PROBE_H

#include "arch.h"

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

/* Whether @need's descriptor still is what it was. */
memsc_hidden bool memsc_same_file(const struct memsc_need *need);

#endif
