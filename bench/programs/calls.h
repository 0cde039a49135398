/* SPDX-License-Identifier: MIT */
/* What the programs that repeat one call have in common with their benchmarks. */
#ifndef MEMSC_BENCH_PROGRAMS_CALLS_H
#define MEMSC_BENCH_PROGRAMS_CALLS_H

/* By this many calls, memsc has done whatever it does as a program starts. */
#define FIRST_CALLS 1000
/* The name of the threads that only wait. */
#define SIBLING_NAME "sibling"

#endif
