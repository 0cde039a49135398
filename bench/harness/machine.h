/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_BENCH_MACHINE_H
#define MEMSC_BENCH_MACHINE_H

#include <jansson.h>

#include "bench.h"

/* Fills in `machine`, and returns the report's description of it. */
json_t *machine_probe(const char *scratch);

/* The time that all cores together have spent idle or stolen, in steps of 10 ms, or -1. */
int64_t machine_idle_ns(void);

/* Times one cache line's round trip between the caller's core and the workers'. */
extern const struct variant cache_line_variant;

#endif
