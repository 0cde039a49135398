/* SPDX-License-Identifier: MIT */
/* Lists of CPUs, and masks in the form that sched_setaffinity() takes. */
#ifndef MEMSC_CPULIST_H
#define MEMSC_CPULIST_H

#include "arch.h"
#include "text.h"

#define MEMSC_MAX_CPUS 1024
#define MEMSC_CPU_WORDS (MEMSC_MAX_CPUS / 64)
/* Enough for any list of those that the kernel writes. */
#define MEMSC_CPU_LIST_SIZE 3072
/* The CPUs that are isolated in any way, and those of isolcpus= alone. */
#define MEMSC_ISOLATED_FILE "/sys/module/memsc/parameters/isolated"
#define MEMSC_ISOLCPUS_FILE "/sys/devices/system/cpu/isolated"

/* Reads a list such as "0, 2-3". False if it is empty or malformed, or a CPU is past the limit. */
static inline bool memsc_parse_cpus(const char *list, unsigned long mask[MEMSC_CPU_WORDS])
{
	for (int word = 0; word < MEMSC_CPU_WORDS; word++)
		mask[word] = 0;

	for (;; list++) {
		long first = memsc_scan_number(&list, MEMSC_MAX_CPUS - 1), last = first;

		if (*list == '-') {
			list++;
			last = memsc_scan_number(&list, MEMSC_MAX_CPUS - 1);
		}
		if (first < 0 || last < first)
			return false;
		for (long cpu = first; cpu <= last; cpu++)
			mask[cpu / 64] |= 1UL << (cpu % 64);
		if (*list != ',')
			return !*list;
	}
}

/* Reads one of the lists in /sys. It is empty if it has no CPUs, or if this returns false. */
static inline bool memsc_read_cpu_list(const char *path, char list[MEMSC_CPU_LIST_SIZE])
{
	long size = memsc_read_and_close(memsc_open_to_read(path), list, MEMSC_CPU_LIST_SIZE);

	/* The last byte is a newline. */
	list[size > 0 ? size - 1 : 0] = '\0';
	return size > 0;
}

/* Whether the calling thread may run only on @cpus. False if its affinity cannot be read. */
static inline bool memsc_confined_to(const unsigned long cpus[MEMSC_CPU_WORDS])
{
	unsigned long allowed[MEMSC_CPU_WORDS];
	long size = memsc_trap(__NR_sched_getaffinity, 0, sizeof(allowed), allowed);

	for (long word = 0; word < size / (long)sizeof(long); word++)
		/* NOLINTNEXTLINE(clang-analyzer-core.*): the call has filled it */
		if (allowed[word] & ~cpus[word])
			return false;
	return size > 0;
}

#endif
