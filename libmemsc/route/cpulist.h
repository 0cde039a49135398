/* SPDX-License-Identifier: MIT */
/* Lists and masks of CPUs, for the C library and the command alike. */
#ifndef MEMSC_CPULIST_H
#define MEMSC_CPULIST_H

#include "arch.h"

#define MEMSC_MAX_CPUS 1024
#define MEMSC_CPU_WORDS (MEMSC_MAX_CPUS / 64)
/* Enough for any list of those that the kernel writes. */
#define MEMSC_CPU_LIST_SIZE 3072
#define MEMSC_CPUS_EXPECTED "a list of CPUs such as 0,2-3"

/*
 * Reads a list such as "0, 2-3" into an affinity mask. False if it is empty or
 * malformed, or names a CPU past the limit.
 */
memsc_hidden bool memsc_parse_cpus(const char *list, unsigned long mask[MEMSC_CPU_WORDS]);

/* Gets the list of the CPUs that isolcpus= has set apart, which may be empty. False without /sys. */
memsc_hidden bool memsc_read_isolated(char list[MEMSC_CPU_LIST_SIZE]);

/* For a @mask that sched_getaffinity has filled, returning @size. False if that has failed. */
memsc_hidden bool memsc_cpus_within(const unsigned long *mask, long size,
				    const unsigned long others[MEMSC_CPU_WORDS]);

#endif
