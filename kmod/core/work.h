/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tells tracers and meters for whom the current task works. Each of these is one no-op instruction
 * until somebody listens: the tracepoint is fired out of line, so that its caller saves no register.
 */
#ifndef MEMSC_WORK_H
#define MEMSC_WORK_H

#include "trace.h"

void __memsc_work_leave(void);
void __memsc_work_transmit(struct task_struct *holder);
void __memsc_work_poll(struct pid *process, unsigned int sends);

/* The task works for no other thread now. Its last call may have bounced, or gone to sleep. */
static __always_inline void memsc_work_leave(void)
{
	if (memsc_is_traced())
		__memsc_work_leave();
}

/* A sender transmits for @holder, which may be NULL. */
static __always_inline void memsc_work_transmit(struct task_struct *holder)
{
	if (memsc_is_traced())
		__memsc_work_transmit(holder);
}

/* A sender has transmitted @sends, and polls for the outbox of @process. */
static __always_inline void memsc_work_poll(struct pid *process, unsigned int sends)
{
	if (memsc_is_traced())
		__memsc_work_poll(process, sends);
}

#endif
