/* SPDX-License-Identifier: MIT */
/* The CPU time of the whole machine, which includes workers, scanners and interrupts. */
#ifndef MEMSC_BENCH_LOAD_H
#define MEMSC_BENCH_LOAD_H

#include <stdint.h>

/* Chooses the counter, and returns the size of its steps in nanoseconds. */
int64_t load_init(void);

/*
 * The time for which all CPUs together have been busy, from an arbitrary origin. Reading it takes a
 * while, and may interrupt each CPU once.
 */
struct load {
	int64_t at_call, at_return;
};

struct load load_read(void);

/* One CPU's part of the last load_read(), as of its call. */
int64_t load_cpu_busy_ns(int cpu);

#endif
