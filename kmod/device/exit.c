// SPDX-License-Identifier: GPL-2.0
/*
 * Cleans up at every thread's exit. Workers keep the process's files and memory alive, so no release
 * method would run until they had been told to go.
 */
#include "exit.h"

#include <linux/tracepoint.h>
#include <linux/wait_bit.h>
#include <trace/events/sched.h>

#include "compat/compat.h"
#include "pool/worker.h"
#include "workers/teardown.h"

static struct tracepoint *exit_tracepoint;
static atomic_t postponed; /* threads that have yet to finish clean_up_later() */

/* Whether @task is sure to reach the exit tracepoint after the current thread, as one that joins it is. */
static bool is_behind(struct task_struct *task)
{
	return !(READ_ONCE(task->flags) & PF_EXITING) || (READ_ONCE(task->mm) && !current->mm);
}

/* A worker gets its mark only just before it starts. Until then its creator stands for it. */
static bool is_unstarted_io_thread(struct task_struct *task)
{
	if (!(READ_ONCE(task->flags) & PF_IO_WORKER))
		return false;
	/* The acquire keeps the caller's look at the mark behind this one. */
	return smp_load_acquire(&task->__state) == TASK_NEW;
}

/* Kills the workers if no other thread is left, and returns whether there were any. Under RCU. */
static bool kill_abandoned_workers(void)
{
	struct task_struct *task;
	bool any = false;

	/* Of two threads that exit at once, one sees the other's PF_EXITING. */
	smp_mb();
	for_each_thread(current, task)
		if (!is_unstarted_io_thread(task) && !memsc_task_is_worker(task) && is_behind(task))
			return false;
	for_each_thread(current, task) {
		if (memsc_task_is_worker(task) && !(READ_ONCE(task->flags) & PF_EXITING)) {
			send_sig(SIGKILL, task, 1);
			any = true;
		}
	}
	return any;
}

/*
 * Without exit_group(), the last thread to enter do_exit() sets the process's status, and that must
 * not be a worker. One may have done so just now, and left its mark. Otherwise killing them ends
 * the process as exit_group() would. No parent can see the status before this thread is gone.
 */
static void keep_exit_status(void)
{
	struct sighand_struct *sighand = unrcu_pointer(current->sighand);
	struct signal_struct *signal = current->signal;
	bool killed;

	rcu_read_lock();
	killed = !(READ_ONCE(signal->flags) & SIGNAL_GROUP_EXIT) && kill_abandoned_workers();
	rcu_read_unlock();

	spin_lock_irq(&sighand->siglock);
	if (killed || signal->group_exit_code == MEMSC_WORKER_EXIT_CODE)
		signal->group_exit_code = current->exit_code;
	spin_unlock_irq(&sighand->siglock);
}

static void clean_up(void)
{
	if (memsc_task_is_worker(current)) {
		current->exit_code &= ~MEMSC_WORKER_EXIT_CODE;
		return;
	}
	memsc_rings_kill_owned();
	keep_exit_status();
}

static void clean_up_later(struct callback_head *work)
{
	clean_up();
	if (atomic_dec_and_test(&postponed))
		wake_up_var(&postponed);
}

/*
 * Runs in the exiting thread, with preemption off. On PREEMPT_RT spin locks sleep and nothing can be
 * allocated here. So the work waits until do_exit() runs the thread's task work, in a callback head
 * that the kernel first uses when the thread has been reaped.
 */
static void thread_exits(COMPAT_EXIT_PROBE_PARAMETERS(task))
{
	if (!IS_ENABLED(CONFIG_PREEMPT_RT)) {
		clean_up();
		return;
	}
	atomic_inc(&postponed);
	init_task_work(&task->rcu, clean_up_later);
	kernel_function(task_work_add)(task, &task->rcu, TWA_NONE);
}

int __init memsc_exit_hook(void)
{
	check_trace_callback_type_sched_process_exit(thread_exits);
	exit_tracepoint = memsc_find_tracepoint("sched_process_exit");
	if (!exit_tracepoint)
		return -ENOENT;
	return tracepoint_probe_register(exit_tracepoint, thread_exits, NULL);
}

void memsc_exit_unhook(void)
{
	tracepoint_probe_unregister(exit_tracepoint, thread_exits, NULL);
	tracepoint_synchronize_unregister();
	if (!IS_ENABLED(CONFIG_PREEMPT_RT))
		return;
	wait_var_event(&postponed, !atomic_read(&postponed));
	/* The last of them may have been preempted before it returned. */
	synchronize_rcu_tasks();
}
