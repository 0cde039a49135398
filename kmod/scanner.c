// SPDX-License-Identifier: GPL-2.0
#include "scanner.h"

#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/percpu.h>

#include "cores.h"
#include "settings.h"

/* On a contended core, watched rings are looked at this often. */
#define NAP_NS (200 * NSEC_PER_USEC)

struct scanner {
	struct task_struct *task;
	spinlock_t lock; /* guards @pools */
	struct list_head pools; /* each with a reference */
};

static DEFINE_PER_CPU(struct scanner, scanners);

/* For a pool that has just lost its poller. Its doorbell stays down while it is watched. */
void memsc_scanner_watch(struct memsc_pool *pool)
{
	struct scanner *scanner = per_cpu_ptr(&scanners, pool->cpu);

	spin_lock(&scanner->lock);
	pool->watched_since = ktime_get_ns();
	if (list_empty(&pool->scanner_node)) {
		memsc_pool_get(pool);
		list_add_tail(&pool->scanner_node, &scanner->pools);
	}
	spin_unlock(&scanner->lock);
	wake_up_process(scanner->task);
}

bool memsc_scanner_is_running(int cpu)
{
	return READ_ONCE(per_cpu(scanners, cpu).task->on_cpu);
}

/* Returns whether to go on watching. A poller that resigns later asks again. */
static bool look_at(struct memsc_pool *pool, u64 now, bool contended)
{
	s64 scan_ns = (s64)READ_ONCE(memsc_scan_us) * NSEC_PER_USEC;

	if (READ_ONCE(pool->poller) || READ_ONCE(pool->closing))
		return false;
	if (READ_ONCE(pool->board->summary)) {
		memsc_pool_wake(pool);
		return false;
	}
	if (READ_ONCE(pool->nr_watched) ||
	    (!contended && (s64)(now - pool->watched_since) < scan_ns))
		return true;
	memsc_pool_raise_doorbell(pool);
	return false;
}

static void scan(struct scanner *scanner, u64 now, bool contended)
{
	struct memsc_pool *pool, *next;

	spin_lock(&scanner->lock);
	list_for_each_entry_safe(pool, next, &scanner->pools, scanner_node) {
		if (!look_at(pool, now, contended)) {
			list_del_init(&pool->scanner_node);
			memsc_pool_put(pool);
		}
	}
	spin_unlock(&scanner->lock);
}

static int scanner_main(void *argument)
{
	struct scanner *scanner = argument;
	bool contended = false;
	u64 checked_at = 0;

	for (;;) {
		ktime_t nap = NAP_NS;
		u64 now;

		set_current_state(TASK_INTERRUPTIBLE);
		if (kthread_should_stop())
			break;
		if (list_empty(&scanner->pools) || contended) {
			schedule_hrtimeout(list_empty(&scanner->pools) ? NULL : &nap,
					   HRTIMER_MODE_REL);
			checked_at = ktime_get_ns();
			contended = false;
		}
		__set_current_state(TASK_RUNNING);

		now = ktime_get_ns();
		if (now - checked_at >= MEMSC_GRACE_NS) {
			contended = memsc_cores_contended();
			checked_at = now;
		}
		scan(scanner, now, contended);
		cond_resched_tasks_rcu_qs();
		cpu_relax();
	}
	__set_current_state(TASK_RUNNING);
	return 0;
}

int __init memsc_scanners_start(void)
{
	int cpu;

	for_each_cpu(cpu, &memsc_cores) {
		struct scanner *scanner = per_cpu_ptr(&scanners, cpu);
		struct task_struct *task;

		spin_lock_init(&scanner->lock);
		INIT_LIST_HEAD(&scanner->pools);
		task = kthread_create_on_node(scanner_main, scanner, cpu_to_node(cpu),
					      "memsc-scan/%d", cpu);
		if (IS_ERR(task)) {
			memsc_scanners_stop();
			return PTR_ERR(task);
		}
		kthread_bind(task, cpu);
		scanner->task = task;
		wake_up_process(task);
	}
	return 0;
}

void memsc_scanners_stop(void)
{
	int cpu;

	for_each_cpu(cpu, &memsc_cores) {
		struct scanner *scanner = per_cpu_ptr(&scanners, cpu);

		if (!scanner->task)
			continue;
		kthread_stop(scanner->task);
		/* Only closed pools can be left, and this drops them. */
		scan(scanner, ktime_get_ns(), true);
	}
}
