/* SPDX-License-Identifier: MIT */
/*
 * Starts the test program again with SETTING in its environment, since the
 * router reads that only once, and lets the tests see the router's counts.
 */
#ifndef ROUTED_H
#define ROUTED_H

#include <dirent.h>
#include <fcntl.h>
#include <kselftest_harness.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "stats.h"

#define NOBODY 65534

static const struct memsc_stats *stats;
static __u64 counted_before[MEMSC_OUTCOMES];

static __attribute__((constructor)) void restart_with_setting(void)
{
	static char command[4096], slowdown[64], variable[64];
	char *argv[16] = { 0 }, *envp[] = { SETTING, variable, slowdown, NULL };
	const char *given = getenv(MEMSC_STATS_VARIABLE);
	int fd, id = given ? atoi(given) : shmget(IPC_PRIVATE, sizeof(*stats), 0600);
	struct memsc_stats *shared = shmat(id, NULL, 0);
	long size, at = 0;

	if (shared == (void *)-1)
		abort();
	if (given) {
		stats = shared;
		shmctl(id, IPC_RMID, NULL);
		return;
	}
	shared->magic = MEMSC_STATS_MAGIC;
	snprintf(variable, sizeof(variable), MEMSC_STATS_VARIABLE "=%d", id);
	snprintf(slowdown, sizeof(slowdown), "MEMSC_TEST_SLOWDOWN=%.9s",
		 getenv("MEMSC_TEST_SLOWDOWN") ?: "1");
	fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	size = read(fd, command, sizeof(command) - 1);
	for (int n = 0; at < size && n < 15; at += strlen(command + at) + 1)
		argv[n++] = command + at;
	execve("/proc/self/exe", argv, envp);
	abort();
}

/* Calls with this outcome since start_counting(). */
static inline long counted(unsigned int outcome)
{
	__u64 sum = 0;

	for (int shard = 0; shard < MEMSC_STATS_SHARDS; shard++)
		sum += __atomic_load_n(&stats->counts[shard][outcome], __ATOMIC_RELAXED);
	return sum - counted_before[outcome];
}

static inline void start_counting(void)
{
	for (int outcome = 0; outcome < MEMSC_OUTCOMES; outcome++)
		counted_before[outcome] += counted(outcome);
}

/* Calls that the table would have let through, but that trapped. */
static inline long fell_back(void)
{
	long sum = -counted(MEMSC_TRAP_NOT_TRANSPARENT);

	for (int reason = 1; reason < MEMSC_OUTCOMES; reason++)
		sum += counted(reason);
	return sum;
}

static inline void make_calls(int count)
{
	while (count--)
		getppid();
}

/* With @raw, the handler is installed behind the router's back, and so gets no stub. */
static inline void set_handler(int number, void (*handler)(int), int flags, bool raw)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = flags };
	long installed[4];

	if (sigaction(number, &action, NULL) ||
	    memsc_trap(SYS_rt_sigaction, number, 0, installed, 8))
		abort();
	installed[0] = (long)handler;
	if (raw && memsc_trap(SYS_rt_sigaction, number, installed, 0, 8))
		abort();
}

static inline void keep_to_cpu(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		abort();
}

/* For a process that is not root. The limit covers all of its user's tasks. */
static inline void limit_threads(rlim_t most)
{
	if (setrlimit(RLIMIT_NPROC, &(struct rlimit){ most, most }))
		abort();
}

/* Reads a file without the router, into a buffer that the next call reuses. */
static inline const char *peek(const char *path)
{
	static __thread char text[4096];
	long fd = memsc_trap(SYS_openat, AT_FDCWD, path, O_RDONLY);
	long size = memsc_trap(SYS_read, fd, text, sizeof(text) - 1);

	memsc_trap(SYS_close, fd);
	text[size > 0 ? size : 0] = '\0';
	return text;
}

/* 0 if they are not mapped. */
static inline unsigned long trigger_pages(void)
{
	char line[512];
	unsigned long address = 0;
	FILE *maps = fopen("/proc/self/maps", "r");

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, MEMSC_DEVICE ":trigger"))
			address = strtoul(line, NULL, 16);
	fclose(maps);
	return address;
}

static inline void unmap_trigger_pages(unsigned long address)
{
	if (memsc_trap(SYS_munmap, address, MEMSC_TRIGGER_PAGES * MEMSC_TRIGGER_PAGE_SIZE))
		abort();
}

static inline long field_of(const char *path, const char *name)
{
	const char *field = strstr(peek(path), name);

	if (!field)
		abort();
	return atol(field + strlen(name));
}

/* Workers included. */
static inline long count_threads(void)
{
	return field_of("/proc/self/status", "Threads:");
}

static inline void await_sleep_of(pid_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", tid);
	while (!strstr(peek(path), "State:\tS"))
		;
}

#endif
