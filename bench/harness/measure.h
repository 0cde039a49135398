/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_BENCH_MEASURE_H
#define MEMSC_BENCH_MEASURE_H

#include <jansson.h>

#include "bench.h"

#define MAX_ROUNDS 1000

/* An object with the report's three lists, all empty. */
json_t *measure_empty_lists(void);

/* Runs a benchmark in the working directory, and returns its part of those lists. */
json_t *measure(const struct benchmark *benchmark, int rounds);

#endif
