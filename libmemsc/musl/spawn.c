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

long __memsc_suspend(void)
{
	long error = __memsc_diverter ? __memsc_diverter->before_clone(CLONE_VM | CLONE_VFORK) : 0;

	if (error < 0)
		return error;
	suspend();
	return 0;
}

void __memsc_resume(void)
{
	this_thread()->suspended--;
}

long __memsc_vfork_return(long result)
{
	if (result)
		__memsc_resume();
	if (__memsc_diverter)
		__memsc_diverter->after_clone(result);
	return __syscall_ret(result);
}

void __memsc_thread_exit(void *stack, unsigned long size)
{
	if (has_fiber())
		memsc_threads->exit(stack, size);
	memsc_route_thread_exit(this_thread());
}

struct child_start {
	int (*function)(void *);
	void *argument;
};

/* The parent's stack is either a copy, or at rest until this child has ended or executed a program. */
static int start_diverted_child(void *argument)
{
	const struct child_start *start = argument;

	__memsc_diverter->after_clone(0);
	return start->function(start->argument);
}

int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
	void *parent_tid, *tls, *child_tid;
	struct child_start start = { function, argument };
	long diverted = 0;
	va_list rest;
	int result;

	va_start(rest, argument);
	parent_tid = va_arg(rest, void *);
	tls = va_arg(rest, void *);
	child_tid = va_arg(rest, void *);
	va_end(rest);

	if (memsc_routing)
		memsc_route_before_clone(this_thread(), flags);
	else if (__memsc_diverter && (diverted = __memsc_diverter->before_clone(flags)) < 0)
		return (int)diverted;
	suspend();
	result = __clone_unrouted(diverted ? start_diverted_child : function, stack, flags,
				  diverted ? &start : argument, parent_tid, tls, child_tid);
	if (diverted)
		__memsc_diverter->after_clone(result);
	/* This child runs beside its parent with the same thread pointer, so both must trap. */
	if (result > 0 && (flags & (CLONE_VM | CLONE_VFORK | CLONE_SETTLS)) == CLONE_VM)
		this_thread()->suspended |= MEMSC_SHARED_FOR_GOOD;
	__memsc_resume();
	return result;
}
