// SPDX-License-Identifier: GPL-2.0
#include "watchdog.h"

#include <linux/cgroup.h>
#include <linux/sched/rt.h>
#include <linux/sched/task.h>
#include <linux/smp.h>

#include "compat/compat.h"
#include "core/bandwidth.h"
#include "core/cores.h"
#include "retire.h"
#include "scanner.h"
#include "user_ids.h"

/* A worker that has waited this long for a CPU that runs a real-time task is moved. */
#define STARVED_JIFFIES (HZ / 100)
/* A pool that has done nothing for this long lets its rings go, and so ends. */
#define IDLE_JIFFIES HZ

/* What a check of all of a pool's workers has found. */
struct findings {
	bool active; /* one has run since the last check, or is in a call */
	bool waiting; /* one has begun to wait for a CPU */
	bool halted; /* one is stopped or frozen */
	int starved_on; /* a CPU for which one has waited since the last check, or MEMSC_NO_CORE */
};

static void check_worker(struct memsc_worker *worker, struct findings *findings)
{
	struct task_struct *task = worker->task;
	unsigned long switches = READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
	bool waits = compat_task_is_runnable(task) && !READ_ONCE(task->on_cpu);
	bool has_run = switches != worker->seen_switches;
	bool idle = !list_empty(&worker->idle_node);
	bool starved = waits && worker->seen_waiting && !has_run;

	if (starved)
		findings->starved_on = task_cpu(task);
	findings->waiting |= waits && !starved;
	findings->active |= has_run || waits || !idle;
	findings->halted |= task_is_stopped_or_traced(task) || cgroup_task_frozen(task) ||
			    (READ_ONCE(task->__state) & TASK_FROZEN);
	worker->seen_switches = switches;
	worker->seen_waiting = waits;

	if (idle && memsc_user_ids_are_stale(task)) {
		WRITE_ONCE(worker->has_stale_ids, true);
		wake_up_process(task);
	}
}

static void check_workers(struct memsc_pool *pool, struct findings *findings)
{
	struct memsc_worker *worker;

	spin_lock_irq(&pool->lock);
	list_for_each_entry(worker, &pool->workers, pool_node)
		check_worker(worker, findings);
	spin_unlock_irq(&pool->lock);
}

static void test_for_real_time(void *found)
{
	*(bool *)found = current->prio < MAX_RT_PRIO;
}

/* Only a real-time task can keep a worker waiting for ever; others, or a quota, cannot. */
static bool runs_real_time_task(int cpu)
{
	bool found = false;

	smp_call_function_single(cpu, test_for_real_time, &found, true);
	return found;
}

/* The next worker that rescue() has marked, with a reference, or NULL. */
static struct task_struct *take_marked(struct memsc_pool *pool)
{
	struct task_struct *task = NULL;
	struct memsc_worker *worker;

	spin_lock_irq(&pool->lock);
	list_for_each_entry(worker, &pool->workers, pool_node) {
		if (worker->to_be_moved) {
			worker->to_be_moved = false;
			task = get_task_struct(worker->task);
			break;
		}
	}
	spin_unlock_irq(&pool->lock);
	return task;
}

/*
 * Moves the workers off @cpu, and with them any lock that one holds. They then find themselves
 * misplaced, and their rings go to another core.
 */
static void rescue(struct memsc_pool *pool, int cpu)
{
	struct memsc_worker *worker;
	struct task_struct *task;

	memsc_scanner_mark_starved(cpu);
	spin_lock_irq(&pool->lock);
	list_for_each_entry(worker, &pool->workers, pool_node)
		worker->to_be_moved = worker->cpu == cpu || task_cpu(worker->task) == cpu;
	spin_unlock_irq(&pool->lock);

	while ((task = take_marked(pool))) {
		memsc_cores_unpin(task, cpu);
		put_task_struct(task);
	}
}

/* The scanner's time goes to the cgroup of @task, a worker. */
static void charge(struct memsc_pool *pool, struct task_struct *task)
{
	u64 before = pool->watchdog.charged_ns;

	pool->watchdog.charged_ns = READ_ONCE(pool->scanned_ns);
	memsc_bandwidth_charge(task, pool->watchdog.charged_ns - before);
}

static void schedule_next_check(struct memsc_pool *pool, const struct findings *findings, bool idle)
{
	struct memsc_watchdog *watchdog = &pool->watchdog;
	unsigned long delay = findings->waiting ? STARVED_JIFFIES : MEMSC_WATCHDOG_JIFFIES;
	struct memsc_worker *worker;

	spin_lock_irq(&pool->lock);
	worker = list_first_entry_or_null(&pool->workers, struct memsc_worker, pool_node);
	if (worker) {
		charge(pool, worker->task);
		watchdog->slow = idle && pool->asleep && !pool->closing;
		memsc_pool_arm_watchdog(pool, watchdog->slow ? round_jiffies_relative(HZ) : delay);
	}
	spin_unlock_irq(&pool->lock);
}

static void check(struct work_struct *work)
{
	struct memsc_pool *pool =
		container_of(to_delayed_work(work), struct memsc_pool, watchdog.work);
	struct findings findings = { .starved_on = MEMSC_NO_CORE };
	bool idle;

	/* The scanner may be the one that is starved. */
	if (READ_ONCE(pool->board->summary))
		memsc_pool_wake(pool);
	check_workers(pool, &findings);
	if (findings.starved_on != MEMSC_NO_CORE && runs_real_time_task(findings.starved_on))
		rescue(pool, findings.starved_on);
	if (findings.halted)
		memsc_pool_raise_doorbell(pool);

	if (findings.active || !READ_ONCE(pool->asleep))
		pool->watchdog.active_at = jiffies;
	idle = time_after_eq(jiffies, pool->watchdog.active_at + IDLE_JIFFIES);
	memsc_retire_unneeded(pool, idle);
	schedule_next_check(pool, &findings, idle);
}

/* For a new pool, once it has a worker. The last worker stops it, and so keeps the pool for it. */
void memsc_watchdog_start(struct memsc_pool *pool)
{
	pool->watchdog.active_at = jiffies;
	INIT_DELAYED_WORK(&pool->watchdog.work, check);
	memsc_pool_arm_watchdog(pool, MEMSC_WATCHDOG_JIFFIES);
}

/* For the last worker, once it is off the pool's list. */
void memsc_watchdog_stop(struct memsc_pool *pool)
{
	cancel_delayed_work_sync(&pool->watchdog.work);
	charge(pool, current);
}
