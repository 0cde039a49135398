// SPDX-License-Identifier: MIT
/* The entries from a rewritten glibc that need more than a call of the router. */
#include <linux/sched.h>

#include "calls.h"
#include "entry.h"
#include "thread.h"
#include "usermem.h"

cancellable_function *entry_libc_cancellable;
unsigned long entry_fastpath_calls[MEMSC_NR_CALLS / 64];

void entry_start(void)
{
	for (int nr = 0; nr < MEMSC_NR_CALLS; nr++)
		if (!(memsc_traits(nr) & MEMSC_T_HOOK) && nr != __NR_vfork)
			entry_fastpath_calls[nr / 64] |= 1UL << nr % 64;
}

static unsigned long clone_flags(const struct site_frame *frame)
{
	switch (frame->rax) {
	case __NR_vfork:
		return CLONE_VM | CLONE_VFORK;
	case __NR_clone:
		return frame->args[0];
	case __NR_clone3:
		/* To suspend the thread around the call does no harm. */
		if (!memsc_readable((const void *)frame->args[0]))
			return CLONE_VM | CLONE_VFORK;
		return ((const struct clone_args *)frame->args[0])->flags;
	default:
		return 0;
	}
}

void entry_route_clone(struct site_frame *frame, const char *vfork_site)
{
	long result;

	if (memsc_route(memsc_host_thread(), frame->rax, frame->args, NULL, &result))
		frame->rax = result;
	else if (thread_suspend_for_clone(clone_flags(frame)))
		frame->resume = vfork_site;
	else
		frame->resume -= PLAN_SITE_SIZE;
}

/* glibc sets a bit in @flags before it sends the signal that cancels. */
long entry_route_cancellable(const volatile int *flags, long nr, long a0, long a1, long a2, long a3,
			     long a4, long a5)
{
	const long args[] = { a0, a1, a2, a3, a4, a5 };
	long result;

	if (memsc_route(&preload_thread, nr, args, flags, &result))
		return result;
	return entry_libc_cancellable(flags, nr, a0, a1, a2, a3, a4, a5);
}
