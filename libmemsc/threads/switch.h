/* SPDX-License-Identifier: MIT */
/* The machine's part in moving a kernel thread from one fiber to another. */
#ifndef MEMSC_SWITCH_H
#define MEMSC_SWITCH_H

#include "scheduler.h"

#define X87_EXCEPTIONS 0x3f

/* Saves the registers that a call preserves, and returns on the other stack. */
memsc_hidden void memsc_switch_stacks(void **save, void *stack_pointer);

/* Arranges for the first switch to @fiber to call @entry with the two arguments. */
memsc_hidden void memsc_switch_prepare(struct memsc_fiber *fiber, void *stack,
				       void (*entry)(int (*)(void *), void *),
				       int (*function)(void *), void *argument);

memsc_hidden bool memsc_switch_has_fsgsbase(void);

/* The start of a switch that has to label the carrier, or to trap for the thread pointer. */
memsc_hidden void memsc_switch_slowly(const struct memsc_fiber *from, const struct memsc_fiber *to);

static inline void write_thread_pointer(const struct memsc_fiber *fiber)
{
	__asm__ __volatile__("wrfsbase %0" : : "r"(fiber->thread) : "memory");
}

/* Both fibers are in a critical section, so a signal may find either half of this done. */
static inline void switch_fibers(struct memsc_fiber *from, struct memsc_fiber *to)
{
	/* A stale value only delays a label, and read_once() would cost an instruction. */
	if (memsc_likely(memsc_scheduler.plain_switches))
		write_thread_pointer(to);
	else
		memsc_switch_slowly(from, to);
	memsc_switch_stacks(&from->stack_pointer, to->stack_pointer);
}

/*
 * Rounding modes and exception flags belong to a thread. fetestexcept() reads
 * the flags of both units, so the x87's can move to the other, which is cheaper
 * to restore.
 */
static inline void save_fp_environment(struct memsc_fiber *fiber)
{
	unsigned short status;

	__asm__ __volatile__("stmxcsr %0; fnstcw %1; fnstsw %2"
			     : "=m"(fiber->sse_control), "=m"(fiber->x87_control), "=a"(status));
	if (memsc_unlikely(status & X87_EXCEPTIONS)) {
		fiber->sse_control |= status & X87_EXCEPTIONS;
		__asm__ __volatile__("fnclex; ldmxcsr %0" : : "m"(fiber->sse_control));
	}
}

/* @current has what the processor has. */
static inline void load_fp_environment(const struct memsc_fiber *fiber,
				       const struct memsc_fiber *current)
{
	if (memsc_unlikely(fiber->sse_control != current->sse_control ||
			   fiber->x87_control != current->x87_control))
		__asm__ __volatile__("ldmxcsr %0; fldcw %1"
				     :
				     : "m"(fiber->sse_control), "m"(fiber->x87_control));
}

#endif
