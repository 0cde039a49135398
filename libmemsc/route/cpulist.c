// SPDX-License-Identifier: MIT
#include "cpulist.h"

#include <linux/fcntl.h>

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

bool memsc_parse_cpus(const char *list, unsigned long mask[MEMSC_CPU_WORDS])
{
	for (int word = 0; word < MEMSC_CPU_WORDS; word++)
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

bool memsc_read_isolated(char list[MEMSC_CPU_LIST_SIZE])
{
	long fd = memsc_trap(__NR_openat, AT_FDCWD, "/sys/devices/system/cpu/isolated",
			     O_RDONLY | O_CLOEXEC);
	long size;

	if (fd < 0)
		return false;
	size = memsc_trap(__NR_read, fd, list, MEMSC_CPU_LIST_SIZE);
	memsc_trap(__NR_close, fd);
	/* The last byte is a newline. */
	if (size > 0)
		list[size - 1] = '\0';
	return size > 0;
}

bool memsc_cpus_within(const unsigned long *mask, long size,
		       const unsigned long others[MEMSC_CPU_WORDS])
{
	for (long word = 0; word < size / (long)sizeof(long); word++)
		if (mask[word] & ~others[word])
			return false;
	return size > 0;
}
