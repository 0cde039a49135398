// SPDX-License-Identifier: MIT
#include "waits.h"

#include <signal.h>

#include "postpone.h"

#define LONGEST_SECONDS (1L << 32)
/* After a restart, another thread may give an epoll set a remote half. */
#define SLICE_MS 200U

void wait_for_ms(struct remote_wait *wait, int timeout)
{
	if (timeout > 0)
		wait->deadline = trap_for_time() + timeout * MEMSC_MILLISECOND;
	else
		wait->deadline = timeout ? MEMSC_NEVER : 0;
}

long wait_for(struct remote_wait *wait, const struct timespec *timeout)
{
	if (timeout && (timeout->tv_sec < 0 || (unsigned long)timeout->tv_nsec >= MEMSC_SECOND))
		return -EINVAL;
	if (!timeout || timeout->tv_sec > LONGEST_SECONDS)
		wait->deadline = MEMSC_NEVER;
	else if (memsc_nanoseconds(timeout))
		wait->deadline = trap_for_time() + memsc_nanoseconds(timeout);
	else
		wait->deadline = 0;
	return 0;
}

long wait_with_mask(struct remote_wait *wait, long mask, long size)
{
	wait->mask = (const unsigned long *)mask;
	return mask && size != sizeof(*wait->mask) ? -EINVAL : 0;
}

struct timespec wait_time_left(const struct remote_wait *wait)
{
	__u64 now = wait->deadline ? trap_for_time() : 0;

	return memsc_timespec(wait->deadline > now ? wait->deadline - now : 0);
}

static int milliseconds_left(const struct remote_wait *wait)
{
	struct timespec left;
	__u64 count;

	if (wait->deadline == MEMSC_NEVER)
		return -1;
	left = wait_time_left(wait);
	count = (memsc_nanoseconds(&left) + MEMSC_MILLISECOND - 1) / MEMSC_MILLISECOND;
	return min(count, (__u64)INT_MAX);
}

/* With signals blocked until it sleeps, so that none is postponed unseen. */
void wait_locally(struct pollfd *fds, unsigned int count, int timeout)
{
	struct timespec slice =
		memsc_timespec(min((unsigned int)timeout, SLICE_MS) * MEMSC_MILLISECOND);
	unsigned long all = ~0UL, mask = 0;

	memsc_trap(__NR_rt_sigprocmask, SIG_BLOCK, &all, &mask, sizeof(mask));
	if (!postponement()->signals)
		memsc_trap(__NR_ppoll, fds, count, &slice, &mask, sizeof(mask));
	mask |= postponement()->signals;
	memsc_trap(__NR_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof(mask));
}

long wait_run(const struct remote_wait *wait, long (*attempt)(void *context, int timeout),
	      void *context)
{
	unsigned long before = wait->mask ? postpone_set_mask(wait->mask) : 0;
	int timeout = milliseconds_left(wait);
	long result;

	do {
		result = attempt(context, postponement()->signals ? 0 : timeout);
		if (!result && postponement()->signals)
			result = -EINTR;
	} while (!result && (timeout = milliseconds_left(wait)));
	if (wait->mask)
		postpone_restore_mask(before, result == -EINTR);
	return result;
}
