/* SPDX-License-Identifier: MIT */
/* What the memsc command shares with the client of service domains. */
#ifndef MEMSC_DOMAINS_H
#define MEMSC_DOMAINS_H

/*
 * A line for each --mount and --net: the path of the domain's socket, a tab, and the mount's
 * canonical directory, which for --net is empty.
 */
#define MEMSC_DOMAINS_VARIABLE "MEMSC_DOMAINS"
#define MEMSC_MAX_MOUNTS 8

/* Beside each domain's socket is a file with this many counters, which the domain cannot see. */
#define MEMSC_REMOTE_COUNTERS 1024
#define MEMSC_COUNTERS_SUFFIX ".counters"

/* Only its thread writes one. Another may take it over once that has ended. */
struct memsc_remote_counter {
	unsigned long
		thread; /* the process id, shifted left by 32, and the thread's; 0 if unused */
	unsigned long calls;
	unsigned long ticks; /* from posting each call or batch to its end */
	unsigned long trips; /* to the domain and back */
} __attribute__((aligned(64)));

/* The client can call no clock of the C library's. */
static inline unsigned long memsc_ticks(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

#endif
