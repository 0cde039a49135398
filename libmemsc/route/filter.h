/* SPDX-License-Identifier: MIT */
/*
 * Whether the router can work under a seccomp filter. The module judges the
 * program's calls. This judges those that the router makes for itself, for
 * which the filter might kill.
 */
#ifndef MEMSC_ROUTE_FILTER_H
#define MEMSC_ROUTE_FILTER_H

#include "arch.h"
#include "memsc_abi.h"

struct sock_fprog;

/* For a program that the kernel has just accepted. Makes no system call. */
memsc_hidden bool memsc_filter_allows_router(const struct sock_fprog *filter);

/*
 * For all of the calling thread's filters. Until it knows better, it makes only
 * the calls with which a loader reads a file. Returns 1 for yes, 0 for no, or
 * -errno if there may be filters and the module cannot be asked.
 */
memsc_hidden int memsc_filters_allow_router(void);

/* Whether they also allow the calls that start deferring sends. Ask inside the gate. */
memsc_hidden bool memsc_filters_allow_sends(void);

/*
 * What the filters say to a call that only some setting needs, and that is made
 * outside the gate. MEMSC_UNDECIDED also if the module cannot be asked.
 */
memsc_hidden enum memsc_verdict memsc_filters_judge(long nr);

/* What the user has asked for goes ahead unless it is known to be refused. */
static inline bool memsc_filters_refuse(long nr)
{
	return memsc_filters_judge(nr) == MEMSC_REFUSED;
}

/* Whether a filter has been met. Calls that filter.c does not list may then be fatal. */
memsc_hidden bool memsc_filter_present(void);

#endif
