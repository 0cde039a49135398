/* SPDX-License-Identifier: GPL-2.0 */
/* A worker's life: it polls, runs jobs or sleeps, until its pool no longer needs it. */
#ifndef MEMSC_MAIN_LOOP_H
#define MEMSC_MAIN_LOOP_H

#include <linux/sched.h>

/* Of a worker that was not killed. No system call can exit with it; see keep_exit_status(). */
#define MEMSC_WORKER_EXIT_CODE BIT(16)

int memsc_worker_main(void *argument);
bool memsc_worker_exits(struct task_struct *task);

#endif
