// SPDX-License-Identifier: GPL-2.0
#include "pool/worker.h"

#include <linux/module.h>
#include <linux/sched/clock.h>
#include <linux/sched/stat.h>
#include <linux/slab.h>

#include "call/call.h"
#include "call/context.h"
#include "core/cores.h"
#include "core/process.h"
#include "core/settings.h"
#include "scanner.h"
#include "stream/exec.h"
#include "stream/job.h"

#define NAME "memsc-wrk"
/*
 * In place of the signal stack that a worker does not have. Unlike its name, no other thread can
 * change that, and a new thread does not inherit it.
 */
#define MARK 0x6d656d7363UL
/* A worker that the pool can do without exits after sleeping this long. */
#define SURPLUS_JIFFIES HZ

/* Workers on their way from do_exit() to memsc_worker_exits(), by their @pool_node. */
static LIST_HEAD(exiting);
static DEFINE_SPINLOCK(exiting_lock);

static bool is_runner(const struct memsc_worker *worker)
{
	return worker->cpu != worker->pool->cpu;
}

static void list_idle(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;

	list_add(&worker->idle_node, is_runner(worker) ? &pool->idle_runners : &pool->spares);
	if (!is_runner(worker))
		WRITE_ONCE(pool->nr_spares, pool->nr_spares + 1);
}

void memsc_worker_unlist_idle(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;

	lockdep_assert_held(&pool->lock);

	if (list_empty(&worker->idle_node))
		return;
	list_del_init_careful(&worker->idle_node);
	if (!is_runner(worker))
		WRITE_ONCE(pool->nr_spares, pool->nr_spares - 1);
}

static void relieve(struct irq_work *work)
{
	memsc_pool_wake(container_of(work, struct memsc_worker, relief)->pool);
}

/* Runs under the run queue's lock, where no task can be woken. */
static void leaves_cpu(struct preempt_notifier *notifier, struct task_struct *next)
{
	struct memsc_worker *worker = container_of(notifier, struct memsc_worker, notifier);
	struct memsc_pool *pool = worker->pool;

	if (!READ_ONCE(worker->in_calls) || task_is_running(current) ||
	    !memsc_worker_is_poller(worker))
		return;
	if (worker->borrowed)
		memsc_ring_get(worker->borrowed);
	/* Pairs with memsc_pool_appoint(). */
	smp_store_release(&pool->poller, NULL);
	/* Whoever adds a spare then looks for a poller, so one of the two sees the other. */
	smp_mb();
	if (READ_ONCE(pool->nr_spares))
		irq_work_queue(&worker->relief);
}

static void enters_cpu(struct preempt_notifier *notifier, int cpu)
{
}

static struct preempt_ops notifier_operations = {
	.sched_in = enters_cpu,
	.sched_out = leaves_cpu,
};

/*
 * Unlike other threads, a worker does not exit as soon as it has taken a fatal signal. What it has
 * to finish, such as closing a socket that lingers, must not wait: no second signal would come.
 */
static void stay_killed(void)
{
	struct sighand_struct *sighand = unrcu_pointer(current->sighand);

	spin_lock_irq(&sighand->siglock);
	sigaddset(&current->pending.signal, SIGKILL);
	set_thread_flag(TIF_SIGPENDING);
	spin_unlock_irq(&sighand->siglock);
}

/* Stops, freezes and is traced here. A fatal signal means that the process is exiting or execing. */
void memsc_worker_do_chores(struct memsc_worker *worker)
{
	struct ksignal signal;

	memsc_call_resume_work();
	if (signal_pending(current) && !memsc_worker_is_dying()) {
		kernel_function(get_signal)(&signal);
		if (memsc_worker_is_dying()) {
			memsc_exec_finish_rings(worker);
			stay_killed();
			memsc_rings_kill_all(worker->pool->process);
		}
	}
	memsc_cores_quiesce();
	/* Unlike cond_resched(), this is a quiescent state for every kind of RCU. */
	if (need_resched())
		schedule();
}

/*
 * Whether a user who may signal none of the program's threads may signal @worker, and so kill the
 * process. The worker has not exited.
 */
bool memsc_worker_has_former_ids(struct task_struct *worker)
{
	struct task_struct *task;
	const struct cred *own;
	bool former = true;

	rcu_read_lock();
	own = __task_cred(worker);
	for_each_thread(worker, task) {
		const struct cred *cred = __task_cred(task);

		if (uid_eq(cred->uid, own->uid) && uid_eq(cred->suid, own->suid) &&
		    !memsc_task_is_worker(task)) {
			former = false;
			break;
		}
	}
	rcu_read_unlock();
	return former;
}

/* A thread's exit takes it off the count of the user whose credentials it has then. */
static void move_count(struct memsc_worker *worker)
{
	const struct cred *old = worker->first_cred;

	worker->first_cred = get_current_cred();
	if (old->ucounts != current_ucounts()) {
		kernel_function(inc_rlimit_ucounts)(current_ucounts(), UCOUNT_RLIMIT_NPROC, 1);
		kernel_function(dec_rlimit_ucounts)(old->ucounts, UCOUNT_RLIMIT_NPROC, 1);
	}
	put_cred(old);
}

/* Between calls. Whoever may signal the main thread can kill the process anyway. */
static void drop_former_ids(struct memsc_worker *worker)
{
	WRITE_ONCE(worker->has_former_ids, false);
	if (memsc_worker_has_former_ids(current))
		memsc_context_adopt(current->group_leader);
	move_count(worker);
}

static bool is_surplus(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;

	return is_runner(worker) || READ_ONCE(pool->nr_spares) > 1 + memsc_pool_wants_spare(pool);
}

/* Sleeps while on an idle list. False if the worker should exit instead of going back to work. */
static bool wait_until_needed(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;
	long timeout = SURPLUS_JIFFIES;
	bool surplus = false;

	memsc_job_forget_old(&worker->old_jobs);
	while (!surplus && !memsc_worker_is_dying()) {
		set_current_state(TASK_INTERRUPTIBLE);
		if (list_empty_careful(&worker->idle_node) || READ_ONCE(pool->closing))
			break;
		if (signal_pending(current)) {
			__set_current_state(TASK_RUNNING);
			memsc_worker_do_chores(worker);
		} else if (READ_ONCE(worker->has_former_ids)) {
			__set_current_state(TASK_RUNNING);
			drop_former_ids(worker);
		} else if (READ_ONCE(pool->nr_workers) <= 1 + memsc_pool_wants_spare(pool) &&
			   !is_runner(worker)) {
			schedule();
		} else if (!schedule_timeout(timeout)) {
			spin_lock_irq(&pool->lock);
			surplus = !list_empty(&worker->idle_node) && is_surplus(worker);
			if (surplus)
				memsc_worker_unlist_idle(worker);
			else if (pool->nr_spares == pool->nr_workers)
				timeout = MAX_SCHEDULE_TIMEOUT;
			spin_unlock_irq(&pool->lock);
		}
	}
	__set_current_state(TASK_RUNNING);
	return !surplus;
}

/* The poller stands down, and leaves the board to the scanner or to the doorbell. */
static void resign(struct memsc_worker *worker, bool crowded)
{
	struct memsc_pool *pool = worker->pool;
	bool idle, scan = !crowded && pool->hot.window.scan_ns;

	spin_lock_irq(&pool->lock);
	idle = list_empty(&pool->ready) && !READ_ONCE(pool->board->summary);
	if (idle) {
		WRITE_ONCE(pool->poller, NULL);
		list_idle(worker);
	}
	spin_unlock_irq(&pool->lock);

	if (!idle)
		return;
	if (pool->cpu != MEMSC_NO_CORE && (scan || READ_ONCE(pool->nr_watched)))
		memsc_scanner_watch(pool);
	else
		memsc_pool_raise_doorbell(pool);
}

static void poll_or_stand_by(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;
	enum memsc_poll_end end;

	if (!memsc_worker_is_poller(worker)) {
		spin_lock_irq(&pool->lock);
		list_idle(worker);
		/* Pairs with leaves_cpu(). */
		smp_mb();
		memsc_pool_appoint(pool, worker);
		spin_unlock_irq(&pool->lock);
		return;
	}
	end = memsc_poll(worker);
	if (end != MEMSC_POLL_AGAIN)
		resign(worker, end == MEMSC_POLL_CROWDED);
}

static void set_name(struct task_struct *task, int cpu)
{
	char name[TASK_COMM_LEN];

	snprintf(name, sizeof(name), cpu == MEMSC_NO_CORE ? NAME : NAME "/%d", cpu);
	kernel_function(__set_task_comm)(task, name, false);
}

static bool is_recalled(struct memsc_pool *pool)
{
	return READ_ONCE(pool->recalls) && !READ_ONCE(pool->nr_spares);
}

/* The other half of recall_runner(). */
static void become_spare(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;

	spin_lock_irq(&pool->lock);
	cpumask_clear_cpu(worker->cpu, pool->runner_cpus);
	worker->cpu = pool->cpu;
	list_idle(worker);
	/* Pairs with leaves_cpu(). */
	smp_mb();
	memsc_pool_appoint(pool, worker);
	spin_unlock_irq(&pool->lock);
	set_name(current, pool->cpu);
	memsc_cores_pin(current, cpumask_of(pool->cpu));
}

static void run_or_stand_by(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;
	u64 until;
	bool ran;

	if (unlikely(is_recalled(pool))) {
		become_spare(worker);
		return;
	}
	memsc_worker_begin_calls(worker, NULL);
	ran = memsc_job_run_next(worker);
	memsc_worker_end_calls(worker);
	if (ran)
		return;
	until = local_clock() +
		memsc_window_for_runner(&pool->hot.window, !atomic_read(&pool->nr_steady));
	while (list_empty(&pool->ready) && local_clock() < until && single_task_running() &&
	       !memsc_worker_has_chores() && !is_recalled(pool)) {
		memsc_cores_quiesce();
		cpu_relax();
	}

	spin_lock_irq(&pool->lock);
	if (list_empty(&pool->ready))
		list_idle(worker);
	spin_unlock_irq(&pool->lock);
}

/*
 * Takes the worker out of the pool. The last one stays while there are users, which by now are
 * dead rings and their jobs: those hold files, which must be closed before the process is reaped.
 */
static bool try_leave(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;
	bool leave, last;

	spin_lock_irq(&pool->lock);
	memsc_worker_unlist_idle(worker);
	if (pool->poller == worker)
		WRITE_ONCE(pool->poller, NULL);
	last = list_is_singular(&pool->workers);
	leave = pool->closing || !last;
	if (leave) {
		list_del(&worker->pool_node);
		WRITE_ONCE(pool->nr_workers, pool->nr_workers - 1);
		if (is_runner(worker))
			cpumask_clear_cpu(worker->cpu, pool->runner_cpus);
	}
	spin_unlock_irq(&pool->lock);
	if (leave && last)
		memsc_watchdog_stop(pool);
	return leave;
}

static void leave(struct memsc_worker *worker)
{
	struct memsc_process *process = worker->pool->process;

	/* No watchdog would rescue it from a real-time task once it has left the pool. */
	memsc_cores_unpin(current, MEMSC_NO_CORE);
	while (!try_leave(worker)) {
		memsc_rings_kill_all(process);
		while (memsc_job_run_next(worker))
			cond_resched();
		if (!READ_ONCE(worker->pool->closing))
			schedule_timeout_uninterruptible(1);
	}
	memsc_job_forget_old(&worker->old_jobs);
	memsc_interrupt_destroy(&worker->interrupt);
	preempt_disable();
	preempt_notifier_unregister(&worker->notifier);
	preempt_enable();
	irq_work_sync(&worker->relief);

	atomic64_add(current->se.sum_exec_runtime, &process->stats.dead_workers_ns);
	memsc_quota_refund(&worker->place);
	memsc_pool_put(worker->pool);
	drop_former_ids(worker);
	put_cred(worker->first_cred);

	spin_lock(&exiting_lock);
	list_add(&worker->pool_node, &exiting);
	spin_unlock(&exiting_lock);
	kernel_function(do_exit)(memsc_worker_is_dying() ? current->signal->group_exit_code :
							   MEMSC_WORKER_EXIT_CODE);
}

/* Never returns: there is no user mode to return to. */
static int worker_main(void *argument)
{
	struct memsc_worker *worker = argument;
	struct memsc_pool *pool = worker->pool;

	worker->first_cred = get_current_cred();
	memsc_interrupt_init(&worker->interrupt);
	preempt_disable();
	preempt_notifier_register(&worker->notifier);
	preempt_enable();

	while (list_empty_careful(&worker->idle_node) || wait_until_needed(worker)) {
		memsc_worker_do_chores(worker);
		if (memsc_worker_is_dying() || READ_ONCE(pool->closing))
			break;
		if (!is_runner(worker))
			poll_or_stand_by(worker);
		else if (!memsc_cores_has_owner(worker->cpu))
			run_or_stand_by(worker);
		else
			break;
	}
	leave(worker);
	return 0;
}

/*
 * From the exit tracepoint. Only here is it certain that the thread has left the module's code.
 * False if it is not a worker.
 */
bool memsc_worker_exits(struct task_struct *task)
{
	struct memsc_worker *worker;
	bool found = false;

	spin_lock(&exiting_lock);
	list_for_each_entry(worker, &exiting, pool_node) {
		found = worker->task == task;
		if (found) {
			task->exit_code &= ~MEMSC_WORKER_EXIT_CODE;
			list_del(&worker->pool_node);
			kfree(worker);
			module_put(THIS_MODULE);
			break;
		}
	}
	spin_unlock(&exiting_lock);
	return found;
}

static bool count_worker(struct memsc_pool *pool, int change)
{
	bool room;

	spin_lock_irq(&pool->lock);
	room = change < 0 || pool->nr_workers < READ_ONCE(memsc_max_workers);
	if (room)
		WRITE_ONCE(pool->nr_workers, pool->nr_workers + change);
	spin_unlock_irq(&pool->lock);
	return room;
}

static void prepare(struct task_struct *task, struct memsc_pool *pool, int cpu)
{
	WRITE_ONCE(task->sas_ss_sp, MARK);
	set_name(task, cpu);
	memsc_context_inherit(task);
	/* If the core is no longer to be had, the worker finds itself misplaced. */
	memsc_cores_pin(task, cpu == MEMSC_NO_CORE ? pool->cpus : cpumask_of(cpu));
}

/* Adds an idle worker that has the calling thread's context. */
bool memsc_worker_spawn(struct memsc_pool *pool, int cpu)
{
	int node = cpu == MEMSC_NO_CORE ? NUMA_NO_NODE : cpu_to_node(cpu);
	struct memsc_worker *worker;
	struct task_struct *task;

	/* An exec or a core dump has already counted the threads that it waits for. */
	if (memsc_worker_is_dying() || !count_worker(pool, 1))
		return false;
	worker = kzalloc_node(sizeof(*worker), GFP_KERNEL_ACCOUNT, node);
	if (!worker)
		goto uncount;
	if (memsc_quota_raise(&worker->place, MEMSC_QUOTA_WORKERS, 1))
		goto free;
	worker->pool = pool;
	worker->cpu = cpu;
	memsc_job_cache_init(&worker->old_jobs);
	preempt_notifier_init(&worker->notifier, &notifier_operations);
	init_irq_work(&worker->relief, relieve);
	task = kernel_function(create_io_thread)(worker_main, worker, node);
	if (IS_ERR(task))
		goto free;

	worker->task = task;
	prepare(task, pool, cpu);
	__module_get(THIS_MODULE);
	memsc_pool_get(pool);
	spin_lock_irq(&pool->lock);
	list_add_tail(&worker->pool_node, &pool->workers);
	list_idle(worker);
	spin_unlock_irq(&pool->lock);
	kernel_function(wake_up_new_task)(task);
	return true;

free:
	memsc_quota_refund(&worker->place);
	kfree(worker);
uncount:
	count_worker(pool, -1);
	return false;
}

/* Wakes the idle runners. False if there is none but those that are blocked in calls. */
static bool rouse_runners(struct memsc_pool *pool)
{
	struct memsc_worker *worker;
	bool any = false;

	list_for_each_entry(worker, &pool->workers, pool_node) {
		if (!is_runner(worker))
			continue;
		if (!list_empty(&worker->idle_node)) {
			memsc_worker_unlist_idle(worker);
			wake_up_process(worker->task);
		}
		any |= !READ_ONCE(worker->in_calls) || task_is_running(worker->task);
	}
	return any;
}

/*
 * At a limit on threads, a runner must not cost a call that a single core would have served. This
 * waits for one to become a spare. It spins, since a poller that slept would need that spare itself.
 */
static bool recall_runner(struct memsc_pool *pool)
{
	bool recalled;

	spin_lock_irq(&pool->lock);
	WRITE_ONCE(pool->recalls, pool->recalls + 1);
	while (!pool->nr_spares && !signal_pending(current) && rouse_runners(pool)) {
		spin_unlock_irq(&pool->lock);
		memsc_cores_quiesce();
		cond_resched();
		cpu_relax();
		spin_lock_irq(&pool->lock);
	}
	WRITE_ONCE(pool->recalls, pool->recalls - 1);
	recalled = pool->nr_spares;
	spin_unlock_irq(&pool->lock);
	return recalled;
}

bool memsc_worker_add_spare(struct memsc_pool *pool)
{
	if (!memsc_worker_spawn(pool, pool->cpu))
		return recall_runner(pool);
	/* Pairs with leaves_cpu(). */
	smp_mb();
	memsc_pool_wake(pool);
	return true;
}

/* Puts another of the pool's cores to work, unless a runner is idle or no core is free. */
void memsc_worker_add_runner(struct memsc_pool *pool)
{
	unsigned int cpu = nr_cpu_ids;

	/* At a limit on threads the spare comes first: without one the poller makes no call. */
	if (!memsc_worker_ensure_spare(pool))
		return;
	spin_lock_irq(&pool->lock);
	if (list_empty(&pool->idle_runners) && !pool->misplaced) {
		for_each_cpu(cpu, pool->cpus)
			if (!memsc_cores_has_owner(cpu) &&
			    !cpumask_test_and_set_cpu(cpu, pool->runner_cpus))
				break;
	}
	spin_unlock_irq(&pool->lock);

	if (cpu < nr_cpu_ids && !memsc_worker_spawn(pool, cpu))
		cpumask_clear_cpu(cpu, pool->runner_cpus);
}

bool memsc_task_is_worker(const struct task_struct *task)
{
	return (task->flags & PF_IO_WORKER) && READ_ONCE(task->sas_ss_sp) == MARK;
}

/*
 * Includes those that have left their pools but are still exiting. RCU would not do: a thread goes
 * off the list before it lets go of the signal handlers, which unshare() also counts.
 */
unsigned int memsc_workers_in_thread_group(void)
{
	struct task_struct *task;
	unsigned int count = 0;

	read_lock(memsc_tasklist_lock);
	for_each_thread(current, task)
		count += memsc_task_is_worker(task);
	read_unlock(memsc_tasklist_lock);
	return count;
}
