// SPDX-License-Identifier: MIT
#include "cpulist.h"

#include "text.h"

/* Returns what follows the number and the space around it, or null. */
static const char *parse_cpu(const char *at, unsigned int *cpu)
{
	at = memsc_skip_space(at);
	if (*at < '0' || *at > '9')
		return 0;
	for (*cpu = 0; *at >= '0' && *at <= '9'; at++) {
		*cpu = *cpu * 10 + (*at - '0');
		if (*cpu >= MEMSC_MAX_CPUS)
			return 0;
	}
	return memsc_skip_space(at);
}

bool memsc_parse_cpus(const char *list, unsigned long mask[MEMSC_MAX_CPUS / 64])
{
	for (int word = 0; word < MEMSC_MAX_CPUS / 64; word++)
		mask[word] = 0;

	for (;; list++) {
		unsigned int first, last;

		list = parse_cpu(list, &first);
		if (!list)
			return false;
		last = first;
		if (*list == '-')
			list = parse_cpu(list + 1, &last);
		if (!list || last < first)
			return false;
		for (unsigned int cpu = first; cpu <= last; cpu++)
			mask[cpu / 64] |= 1UL << (cpu % 64);
		if (*list != ',')
			return !*list;
	}
}
