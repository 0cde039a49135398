/* SPDX-License-Identifier: GPL-2.0 */
/* A cgroup's CPU time: what scanners add to it, and the quota that cpu.max sets. */
#ifndef MEMSC_BANDWIDTH_H
#define MEMSC_BANDWIDTH_H

#include <linux/sched.h>

void memsc_bandwidth_init(void);
void memsc_bandwidth_charge(struct task_struct *task, u64 ns);
bool memsc_bandwidth_is_limited(struct task_struct *task);
bool memsc_bandwidth_is_tight(struct task_struct *task);

#endif
