// SPDX-License-Identifier: MIT
#include "sendload.h"

#include <asm/socket.h>

#include "clock.h"
#include "config.h"
#include "gate.h"

/* The kernel's headers have this only beside definitions that clash with a C library's. */
#define KERNEL_IPPROTO_TCP 6

/* The first sample costs about as much as 50 cheap calls, and each later one as 3. */
#define CALLS_BEFORE_FIRST_SAMPLE 1000
#define CALLS_BETWEEN_SAMPLES 250
/* At a lower rate, sends cannot be 5% of the work. */
#define LONGEST_GAP_NS 100000
#define BUSY_PERCENT 85

static int calls = CALLS_BETWEEN_SAMPLES - CALLS_BEFORE_FIRST_SAMPLE;

/* Two threads that sample at once can only misjudge the load. */
static long wall_ns, cpu_ns, calls_since_sample;

static bool is_tcp(int fd)
{
	int protocol = 0, size = sizeof(protocol);

	memsc_trap(__NR_getsockopt, fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size);
	return protocol == KERNEL_IPPROTO_TCP;
}

/* Returns how far @clock has moved since @sample, and updates that. */
static long advance(long *sample, int clock)
{
	struct timespec time = { 0 };
	long now;

	memsc_trap(__NR_clock_gettime, clock, &time);
	now = (long)memsc_nanoseconds(&time);
	return now - __atomic_exchange_n(sample, now, __ATOMIC_RELAXED);
}

/* Whether the process has sent often, and filled a core, since the last sample. */
static bool has_been_busy(void)
{
	long wall = advance(&wall_ns, CLOCK_MONOTONIC);
	long cpu = advance(&cpu_ns, CLOCK_PROCESS_CPUTIME_ID);
	long count = __atomic_exchange_n(&calls_since_sample, 0, __ATOMIC_RELAXED);

	return wall > 0 && wall <= count * LONGEST_GAP_NS && cpu >= wall / 100 * BUSY_PERCENT;
}

static enum memsc_send_load take_sample(int fd, bool asked)
{
	enum memsc_send_load level;

	if (!memsc_gate_enter())
		return MEMSC_LOAD_BARRED;
	if (memsc_filters_verdict(MEMSC_FOR_SENDS) != MEMSC_ALLOWED)
		level = MEMSC_LOAD_BARRED;
	else if (!is_tcp(fd))
		level = MEMSC_LOAD_UNKNOWN;
	else
		level = asked || has_been_busy() ? MEMSC_LOAD_HEAVY : MEMSC_LOAD_LIGHT;
	memsc_gate_leave();
	return level;
}

/* The calls of a back-off are not counted one by one. The next one's length estimates them. */
enum memsc_send_load memsc_send_load(const struct memsc_thread *thread, int fd)
{
	int count;

	if (memsc_always_defers())
		return take_sample(fd, true);
	count = __atomic_add_fetch(&calls, thread->next_backoff, __ATOMIC_RELAXED);
	if (count < CALLS_BETWEEN_SAMPLES ||
	    !__atomic_compare_exchange_n(&calls, &count, 0, false, __ATOMIC_RELAXED,
					 __ATOMIC_RELAXED))
		return MEMSC_LOAD_UNKNOWN;
	__atomic_add_fetch(&calls_since_sample, count, __ATOMIC_RELAXED);
	return take_sample(fd, false);
}
