/* SPDX-License-Identifier: MIT */
/*
 * Whether the router can work under a seccomp filter. The module judges the
 * program's calls. This judges those that the router makes for itself, for
 * which the filter might kill.
 */
#ifndef MEMSC_ROUTE_FILTER_H
#define MEMSC_ROUTE_FILTER_H

#include "arch.h"

struct sock_fprog;

/* For a program that the kernel has just accepted. Makes no system call. */
memsc_hidden bool memsc_filter_tolerates_router(const struct sock_fprog *filter);

/*
 * Asks the module about all of the calling thread's filters, with no call that
 * memsc_status_read() has not made. Returns 1 for yes, 0 for no, or -errno.
 */
memsc_hidden int memsc_filters_tolerate_router(void);

/* Whether they also allow the calls that start deferring sends. Ask inside the gate. */
memsc_hidden bool memsc_filters_allow_sends(void);

/* Whether either has said yes. Calls that they do not ask about may be fatal. */
memsc_hidden bool memsc_filter_present(void);

#endif
