/* SPDX-License-Identifier: MIT */
/* Counts each thread's remote calls and their time, for `memsc stat --domains`. */
#ifndef MEMSC_DOMAIN_COUNTERS_H
#define MEMSC_DOMAIN_COUNTERS_H

#include "process.h"

/* For a thread that has a link of the service. */
void counters_add(int service, unsigned long ticks);

/* Whether a thread of the process has called the domain, which cannot forge that. */
bool counters_know(const struct remote_session *session, int pid);

#endif
