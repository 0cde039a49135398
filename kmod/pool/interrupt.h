/* SPDX-License-Identifier: GPL-2.0 */
/* Breaks a worker's interruptible wait, as a signal would, but with nothing to deliver. */
#ifndef MEMSC_INTERRUPT_H
#define MEMSC_INTERRUPT_H

#include <linux/hrtimer.h>
#include <linux/sched.h>

/* One for each worker. It is pending until the worker next runs its task work. */
struct memsc_interrupt {
	struct task_struct *task;
	bool pending; /* guarded by the task's siglock */
	struct callback_head end;
	struct hrtimer repeat;
};

void memsc_interrupt_init(struct memsc_interrupt *interrupt);
void memsc_interrupt_destroy(struct memsc_interrupt *interrupt);
void memsc_interrupt_send(struct task_struct *task);

#endif
