/* SPDX-License-Identifier: MIT */
/*
 * Finds out which of the router's own system calls the seccomp filters allow, since a filter may
 * kill for any other. The program's calls are the module's concern.
 */
#ifndef MEMSC_ROUTE_FILTER_H
#define MEMSC_ROUTE_FILTER_H

#include "arch.h"
#include "memsc_abi.h"

struct sock_fprog;

/* What the router makes calls for. Each is a bit, which stands for all of those calls. */
enum memsc_purpose {
	MEMSC_FOR_ROUTING = 1 << 0, /* all that is done inside the gate */
	MEMSC_FOR_AFFINITY = 1 << 1, /* reading it */
	MEMSC_FOR_MOVING = 1 << 2, /* to MEMSC_CPUS */
	MEMSC_FOR_SENDS = 1 << 3,
	MEMSC_FOR_SHARED_COUNTS = 1 << 4,
	MEMSC_FOR_OWN_COUNTS = 1 << 5,
	MEMSC_FOR_REPORT = 1 << 6,
	MEMSC_FOR_LOADER = 1 << 7, /* restarting a program on the patched musl */
	MEMSC_FOR_STREAMS = 1 << 8, /* see the preload library's streams.h */
	MEMSC_FOR_REWRITING = 1 << 9,
	MEMSC_FOR_DETACHING = 1 << 10, /* from a segment that holds no counts */
	MEMSC_FOR_BINARIES = 1 << 11, /* judging a program that is about to start */
};

/*
 * Takes note of a filter that the kernel has just accepted, with no system call. Returns whether
 * it allows routing.
 */
memsc_hidden bool memsc_filter_add(const struct sock_fprog *filter);

/*
 * Asks the module about all of the calling thread's filters. Until it knows better, it makes only
 * the calls with which a loader reads a file. Returns 1 if they allow routing, 0 if not, or -errno
 * if there may be filters and the module cannot be asked.
 */
memsc_hidden int memsc_filters_query(void);

/* Whether memsc_filters_query() has had an answer. */
memsc_hidden bool memsc_filters_known(void);

/* The filters' worst verdict on the calls for @purpose. MEMSC_UNDECIDED until they are known. */
memsc_hidden enum memsc_verdict memsc_filters_verdict(unsigned int purpose);

/* Whether there is a filter. Calls that filter.c does not list may then be fatal. */
memsc_hidden bool memsc_filter_present(void);

#endif
