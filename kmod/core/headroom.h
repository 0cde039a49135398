/* SPDX-License-Identifier: GPL-2.0 */
/* The limits of a process that its workers would use up: on tasks, and on CPU time. */
#ifndef MEMSC_HEADROOM_H
#define MEMSC_HEADROOM_H

#include <linux/sched.h>

#include "memsc_abi.h"

void memsc_headroom_init(void);
enum memsc_bounce memsc_headroom_lacking(struct task_struct *task, unsigned int new_workers);
bool memsc_headroom_forbids_threads(struct task_struct *task);
bool memsc_headroom_has_cpu_timer(struct task_struct *task);

#endif
