/* SPDX-License-Identifier: MIT */
#ifndef MEMSC_CPULIST_H
#define MEMSC_CPULIST_H

#include "arch.h"

#define MEMSC_MAX_CPUS 1024

/*
 * Reads a list such as "0, 2-3" into an affinity mask. False if it is empty or
 * malformed, or names a CPU past the limit.
 */
memsc_hidden bool memsc_parse_cpus(const char *list, unsigned long mask[MEMSC_MAX_CPUS / 64]);

#endif
