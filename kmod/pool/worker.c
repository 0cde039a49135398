// SPDX-License-Identifier: GPL-2.0
#include "worker.h"

#include <linux/module.h>
#include <trace/events/sched.h>

#include "core/cores.h"

#define NAME "memsc-wrk"
/*
 * In place of the signal stack that a worker does not have. Unlike its name, no other thread can
 * change that, and a new thread does not inherit it.
 */
#define MARK 0x6d656d7363UL

DECLARE_WAIT_QUEUE_HEAD(memsc_worker_events);
static atomic_t nr_exiting;
static LLIST_HEAD(dead);
static struct tracepoint *free_tracepoint;

void memsc_worker_mark(struct task_struct *task)
{
	WRITE_ONCE(task->sas_ss_sp, MARK);
}

bool memsc_task_is_worker(const struct task_struct *task)
{
	return (task->flags & PF_IO_WORKER) && READ_ONCE(task->sas_ss_sp) == MARK;
}

/*
 * Includes those that have left their pools but are still exiting, and traced ones that have exited,
 * which set *@zombies. RCU would not do: a thread goes off the list before it lets go of the signal
 * handlers, which unshare() also counts.
 */
unsigned int memsc_workers_in_thread_group(bool *zombies)
{
	struct task_struct *task;
	unsigned int count = 0;

	*zombies = false;
	read_lock(memsc_tasklist_lock);
	for_each_thread(current, task) {
		count += memsc_task_is_worker(task);
		*zombies |= memsc_task_is_worker(task) && task->exit_state;
	}
	read_unlock(memsc_tasklist_lock);
	return count;
}

void memsc_worker_set_name(struct task_struct *task, int cpu)
{
	char name[TASK_COMM_LEN];

	snprintf(name, sizeof(name), cpu == MEMSC_NO_CORE ? NAME : NAME "/%d", cpu);
	kernel_function(__set_task_comm)(task, name, false);
}

/*
 * Makes SIGKILL pending for the current thread, or takes it back. Unlike other threads, a worker
 * does not exit as soon as it has taken a fatal signal. What it has to finish, such as closing a
 * socket that lingers, must not wait: no second signal would come.
 */
void memsc_worker_set_killed(bool killed)
{
	struct sighand_struct *sighand = unrcu_pointer(current->sighand);

	spin_lock_irq(&sighand->siglock);
	if (killed)
		sigaddset(&current->pending.signal, SIGKILL);
	else
		sigdelset(&current->pending.signal, SIGKILL);
	recalc_sigpending();
	spin_unlock_irq(&sighand->siglock);
}

/*
 * The worker stops, freezes and is traced here. After a fatal signal, which means that the process
 * exits or execs, the caller must end what it is doing and return to the worker's main loop.
 */
void memsc_worker_do_pending_work(struct memsc_worker *worker)
{
	struct ksignal signal;

	memsc_call_resume_work();
	if (signal_pending(current) && !memsc_worker_is_dying()) {
		kernel_function(get_signal)(&signal);
		if (memsc_worker_is_dying())
			memsc_worker_set_killed(true);
	}
	memsc_cores_quiesce();
	/* Unlike cond_resched(), this is a quiescent state for every kind of RCU. */
	if (need_resched())
		schedule();
}

/* From here on memsc_workers_exit() keeps the module's code, so rmmod need not be refused. */
void memsc_worker_exit(void)
{
	atomic_inc(&nr_exiting);
	module_put(THIS_MODULE);
	kernel_function(do_exit)(memsc_worker_is_dying() ? current->signal->group_exit_code :
							   MEMSC_WORKER_EXIT_CODE);
}

static void free_dead(struct irq_work *work)
{
	struct llist_node *list = llist_del_all(&dead);
	struct memsc_worker *worker, *next;

	llist_for_each_entry_safe(worker, next, list, dead_node) {
		/* The scheduler may still be reading its notifier. */
		kfree_rcu(worker, rcu);
		atomic_dec(&nr_exiting);
	}
	wake_up_all(&memsc_worker_events);
}

static DEFINE_IRQ_WORK(reaper, free_dead);

/* For a worker's last context switch. Unless it is traced, it has been reaped by then. */
void memsc_worker_died(struct memsc_worker *worker)
{
	llist_add(&worker->dead_node, &dead);
	irq_work_queue(&reaper);
}

/* Runs for any task of the machine, a grace period after its reaping: so a tracer's is noticed. */
static void task_freed(void *unused, struct task_struct *task)
{
	if (memsc_task_is_worker(task))
		irq_work_queue(&reaper);
}

int __init memsc_workers_init(void)
{
	check_trace_callback_type_sched_process_free(task_freed);
	free_tracepoint = memsc_find_tracepoint("sched_process_free");
	if (!free_tracepoint)
		return -ENOENT;
	return tracepoint_probe_register(free_tracepoint, task_freed, NULL);
}

/* Returns once no worker runs the module's code. */
void memsc_workers_exit(void)
{
	wait_event(memsc_worker_events, !atomic_read(&nr_exiting));
	tracepoint_probe_unregister(free_tracepoint, task_freed, NULL);
	tracepoint_synchronize_unregister();
	synchronize_rcu();
	irq_work_sync(&reaper);
}
