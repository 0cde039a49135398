// SPDX-License-Identifier: MIT
/* Tells the router about the calls that musl makes from assembly code. */
#include <sched.h>
#include <stdarg.h>

#include "divert.h"
#include "fibers.h"

static void suspend(void)
{
	/* A child belongs to the kernel thread that made it, and may ask to die with that. */
	__memsc_kernel_tid();
	this_thread()->suspended++;
}

/* Returns 0, or the error with which the clone must fail. */
static long divert_clone(int flags)
{
	long result;

	if (__memsc_diverter && __memsc_diverter(SYS_clone, (long[6]){ flags }, 0, &result))
		return result;
	return 0;
}

void __memsc_suspend(void)
{
	divert_clone(CLONE_VM | CLONE_VFORK);
	suspend();
}

void __memsc_resume(void)
{
	this_thread()->suspended--;
}

long __memsc_vfork_return(long result)
{
	if (result)
		__memsc_resume();
	return __syscall_ret(result);
}

void __memsc_thread_exit(void *stack, unsigned long size)
{
	if (has_fiber())
		memsc_threads->exit(stack, size);
	memsc_route_thread_exit(this_thread());
}

int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
	void *parent_tid, *tls, *child_tid;
	va_list rest;
	int result;

	va_start(rest, argument);
	parent_tid = va_arg(rest, void *);
	tls = va_arg(rest, void *);
	child_tid = va_arg(rest, void *);
	va_end(rest);

	if (memsc_routing)
		memsc_route_before_clone(this_thread(), flags);
	else if ((result = divert_clone(flags)))
		return result;
	suspend();
	result = __clone_unrouted(function, stack, flags, argument, parent_tid, tls, child_tid);
	/* This child runs beside its parent with the same thread pointer, so both must trap. */
	if (result > 0 && (flags & (CLONE_VM | CLONE_VFORK | CLONE_SETTLS)) == CLONE_VM)
		this_thread()->suspended |= MEMSC_SHARED_FOR_GOOD;
	__memsc_resume();
	return result;
}
