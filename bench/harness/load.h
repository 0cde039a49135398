/* SPDX-License-Identifier: MIT */
/* The CPU time of the whole machine, which includes workers, scanners and interrupts. */
#ifndef MEMSC_BENCH_LOAD_H
#define MEMSC_BENCH_LOAD_H

#include <stdint.h>

/* Chooses the counter, and returns the size of its steps in nanoseconds. */
int64_t load_init(void);

/*
 * The time for which all CPUs together have been busy until this call, from an arbitrary origin.
 * It may interrupt each CPU once.
 */
int64_t load_busy_ns(void);

#endif
