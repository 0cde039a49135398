// SPDX-License-Identifier: GPL-2.0
/*
 * Hears of every thread's exit. Workers keep the process's files and memory alive, so no release
 * method would run until they had been told to go.
 */
#include "exit.h"

#include <linux/tracepoint.h>

#include "process.h"
#include "ring.h"
#include "worker.h"

static struct tracepoint *exit_tracepoint;

/* Runs in the exiting thread, with preemption off. */
static void thread_exits(void *unused, struct task_struct *task)
{
	if (task->flags & PF_IO_WORKER) {
		memsc_worker_exits(task);
		return;
	}
	memsc_process_note_exit(task);
	memsc_rings_kill_owned();
}

static void __init match(struct tracepoint *tracepoint, void *unused)
{
	if (!strcmp(tracepoint->name, "sched_process_exit"))
		exit_tracepoint = tracepoint;
}

int __init memsc_exit_hook(void)
{
	for_each_kernel_tracepoint(match, NULL);
	if (!exit_tracepoint) {
		pr_err("this kernel has no tracepoint sched_process_exit\n");
		return -ENOENT;
	}
	return tracepoint_probe_register(exit_tracepoint, thread_exits, NULL);
}

void memsc_exit_unhook(void)
{
	tracepoint_probe_unregister(exit_tracepoint, thread_exits, NULL);
	tracepoint_synchronize_unregister();
}
