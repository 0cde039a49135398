// SPDX-License-Identifier: GPL-2.0
#include "work.h"

#include <linux/pid.h>

void __memsc_work_leave(void)
{
	trace_memsc_work(NULL, 0, MEMSC_WORK_OWN, 0, 0);
}

void __memsc_work_transmit(struct task_struct *holder)
{
	trace_memsc_work(holder, 0, MEMSC_WORK_SENDS, 0, 0);
}

void __memsc_work_poll(struct pid *process, unsigned int sends)
{
	rcu_read_lock();
	trace_memsc_work(pid_task(process, PIDTYPE_TGID), 0, MEMSC_WORK_SENDER_POLLING, 0, sends);
	rcu_read_unlock();
}
