// SPDX-License-Identifier: GPL-2.0
#include "spawn.h"

#include <linux/module.h>
#include <linux/slab.h>

#include "core/cores.h"
#include "core/settings.h"

static void wake_other_workers(struct irq_work *work)
{
	memsc_pool_wake_for_jobs(container_of(work, struct memsc_worker, wake_work)->pool);
}

/*
 * The preempt notifier, which passes a worker's duties on when it blocks. It runs under the run
 * queue's lock, where no task can be woken.
 */
static void leaves_cpu(struct preempt_notifier *notifier, struct task_struct *next)
{
	struct memsc_worker *worker = container_of(notifier, struct memsc_worker, notifier);
	struct memsc_pool *pool = worker->pool;

	if (unlikely(!pool)) {
		if (READ_ONCE(current->__state) == TASK_DEAD)
			memsc_worker_died(worker);
		return;
	}
	WRITE_ONCE(worker->checked_at, 0);
	if (task_is_running(current))
		return;
	/* Neither the calls behind the one that blocks, nor the results before it, wait for it. */
	list_splice_init(&worker->ended, &worker->jobs);
	if (memsc_queue_put_back(&pool->ready, &worker->jobs))
		irq_work_queue(&worker->wake_work);
	if (worker->direct.count > 1) {
		WRITE_ONCE(worker->direct.disturbed, true);
		irq_work_queue(&worker->direct.hand_over);
	}
	if (!READ_ONCE(worker->in_calls) || !memsc_worker_is_poller(worker))
		return;
	if (worker->serving)
		memsc_ring_get(worker->serving);
	/* Pairs with memsc_pool_set_poller(). */
	smp_store_release(&pool->poller, NULL);
	/* Whoever adds a spare then looks for a poller, so one of the two sees the other. */
	smp_mb();
	if (READ_ONCE(pool->nr_spares))
		irq_work_queue(&worker->wake_work);
}

static void enters_cpu(struct preempt_notifier *notifier, int cpu)
{
}

static struct preempt_ops notifier_operations = {
	.sched_in = enters_cpu,
	.sched_out = leaves_cpu,
};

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
	memsc_worker_mark(task);
	memsc_worker_set_name(task, cpu);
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
	if (memsc_quota_raise(&worker->quota, MEMSC_QUOTA_WORKERS, 1))
		goto free;
	worker->pool = pool;
	worker->cpu = cpu;
	INIT_LIST_HEAD(&worker->jobs);
	INIT_LIST_HEAD(&worker->ended);
	preempt_notifier_init(&worker->notifier, &notifier_operations);
	init_irq_work(&worker->wake_work, wake_other_workers);
	task = kernel_function(create_io_thread)(pool->worker_main, worker, node);
	if (IS_ERR(task))
		goto free;

	worker->task = task;
	prepare(task, pool, cpu);
	__module_get(THIS_MODULE);
	memsc_pool_get(pool);
	spin_lock_irq(&pool->lock);
	list_add_tail(&worker->pool_node, &pool->workers);
	memsc_worker_list_idle(worker);
	spin_unlock_irq(&pool->lock);
	kernel_function(wake_up_new_task)(task);
	return true;

free:
	memsc_quota_refund(&worker->quota);
	kfree(worker);
uncount:
	count_worker(pool, -1);
	return false;
}

/* Wakes the idle runners. False if there is none but those that are blocked in calls. */
static bool wake_runners(struct memsc_pool *pool)
{
	struct memsc_worker *worker;
	bool any = false;

	list_for_each_entry(worker, &pool->workers, pool_node) {
		if (!memsc_worker_is_runner(worker))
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
 * Waits for a runner to become the spare. At a limit on threads, a call would otherwise bounce that
 * a single core would have served. This spins: a poller that slept would need that spare itself.
 */
static bool recall_runner(struct memsc_pool *pool)
{
	bool recalled;

	spin_lock_irq(&pool->lock);
	WRITE_ONCE(pool->recalls, pool->recalls + 1);
	while (!pool->nr_spares && !signal_pending(current) && wake_runners(pool)) {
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
