/* SPDX-License-Identifier: MIT */
/* Prints a report for people, part by part as it is measured. */
#ifndef MEMSC_BENCH_TABLE_H
#define MEMSC_BENCH_TABLE_H

#include <jansson.h>

#include "bench.h"

void table_begin(json_t *report);

/* @lists is what measure() returned. */
void table_add(const struct benchmark *benchmark, json_t *lists);

#endif
