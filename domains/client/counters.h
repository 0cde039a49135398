/* SPDX-License-Identifier: MIT */
/* Counts each thread's remote calls and their time, for `memsc stat --domains`. */
#ifndef MEMSC_DOMAIN_COUNTERS_H
#define MEMSC_DOMAIN_COUNTERS_H

#include "process.h"

/* The counter of a thread that has a link of the service, or null. */
struct memsc_remote_counter *counters_own(int service);

/* Whether a thread of the process has called the domain, which cannot forge that. */
bool counters_know(const struct remote_session *session, int pid);

#endif
