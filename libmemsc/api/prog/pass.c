// SPDX-License-Identifier: MIT
#include "pass.h"

#include <errno.h>
#include <limits.h>

#include "clock.h"

static __thread struct memsc_pass *current __attribute__((tls_model("initial-exec")));

void memsc_pass_make(struct memsc_pass *pass, struct memsc_prog *prog)
{
	struct memsc_pass *outer = current;

	pass->prog = prog;
	pass->error = 0;
	pass->calls_left = prog->fallback.calls ?: MEMSC_PROG_DEFAULT_CALLS;
	pass->tick = (long)memsc_read_clock(CLOCK_MONOTONIC_COARSE);
	pass->cpu_limit = 0;
	pass->restarts = false;
	pass->nr_waits = 0;
	pass->udp_fd = LONG_MIN;
	current = pass;
	prog->fallback.pass(prog->head);
	current = outer;
	for (int i = 0; i < MEMSC_PROG_MAX_PACKETS; i++)
		prog->packets[i].held = false;
}

/* The thread's CPU time costs a trap, so it is read once in a tick, and in short passes never. */
static void watch_time(struct memsc_pass *pass)
{
	long budget = (pass->prog->fallback.cpu_ms ?: MEMSC_PROG_DEFAULT_CPU_MS) * 1000000L;
	long tick = (long)memsc_read_clock(CLOCK_MONOTONIC_COARSE), used;

	if (tick == pass->tick)
		return;
	pass->tick = tick;
	used = (long)memsc_read_clock(CLOCK_THREAD_CPUTIME_ID);
	pass->cpu_limit = pass->cpu_limit ?: used + budget;
	if (used > pass->cpu_limit)
		memsc_pass_stop(pass, -ETIMEDOUT);
}

int memsc_pass_enter(struct memsc_pass **pass)
{
	*pass = current;
	if (!current)
		return -EPERM;
	watch_time(current);
	return current->error;
}

int memsc_pass_spend(struct memsc_pass *pass)
{
	if (!pass->calls_left)
		return memsc_pass_stop(pass, -EDQUOT);
	pass->calls_left--;
	return 0;
}

__u8 *memsc_pass_view(__u64 start, __u64 room, __u64 offset, const int rdwr_buf_size)
{
	__u64 size = (unsigned int)rdwr_buf_size, whole;

	if (!current || !size || size > MEMSC_PROG_MAX_VIEW)
		return NULL;
	whole = current->prog->size;
	if (start > whole || room > whole - start || size > room || offset > room - size) {
		memsc_pass_stop(current, -EFAULT);
		return current->spare;
	}
	return (__u8 *)current->prog->head + start + offset;
}

long memsc_pass_restart(long fd, long events)
{
	if (!current)
		return -EPERM;
	if (fd >= 0 && current->nr_waits == MEMSC_PROG_MAX_WAITS)
		return memsc_pass_stop(current, -E2BIG);
	if (fd >= 0)
		current->waits[current->nr_waits++] =
			(struct pollfd){ fd > INT_MAX ? INT_MAX : (int)fd, (short)events, 0 };
	current->restarts = true;
	return 0;
}

long memsc_pass_loop(long expired __attribute__((unused)))
{
	struct memsc_pass *pass;

	return !memsc_pass_enter(&pass);
}

long memsc_pass_opaque(long value)
{
	return value;
}

long memsc_clock(void)
{
	return (long)memsc_now();
}

__u32 memsc_random(void)
{
	__u32 bits = 0;

	memsc_trap(__NR_getrandom, &bits, sizeof(bits));
	return bits;
}
