/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_BENCH_MACHINE_H
#define MEMSC_BENCH_MACHINE_H

#include <jansson.h>

#include "bench.h"

/* Fills in `machine`, and returns the report's description of it and of the two directories. */
json_t *machine_probe(const char *scratch, const char *disk_scratch);

/* Times one cache line's round trip between the caller's core and the workers'. */
extern const struct variant cache_line_variant;

#endif
