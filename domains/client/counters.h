/* SPDX-License-Identifier: MIT */
/* Counts each thread's remote calls and their time, for `memsc stat --domains`. */
#ifndef MEMSC_DOMAIN_COUNTERS_H
#define MEMSC_DOMAIN_COUNTERS_H

/* For a thread that has a link of the service. */
void counters_add(int service, unsigned long ticks);

#endif
