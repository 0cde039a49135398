// SPDX-License-Identifier: GPL-2.0
#include "scanner.h"

#include <linux/cpuhotplug.h>
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/moduleparam.h>
#include <linux/percpu.h>

#include "call/allowed.h"
#include "core/cores.h"
#include "core/settings.h"
#include "sends/sender.h"

/* On a contended core, watched rings are looked at this often. */
#define NAP_NS (200 * NSEC_PER_USEC)

struct scanner {
	int cpu;
	bool online; /* its CPU is */
	u64 scanned_at; /* only the task uses this and @switches */
	unsigned long switches;
	spinlock_t lock; /* guards the rest */
	struct task_struct *task; /* only on a dedicated core that is online */
	struct list_head pools; /* each with a reference */
	unsigned int nr_pools;
};

static DEFINE_PER_CPU(struct scanner, scanners);
static DEFINE_MUTEX(scanners_lock); /* held to change any @online or @task */
static int hotplug_state;

/* For a pool that has just lost its poller. Its doorbell stays down while it is watched. */
void memsc_scanner_watch(struct memsc_pool *pool)
{
	struct scanner *scanner = per_cpu_ptr(&scanners, pool->cpu);
	struct task_struct *task;

	if (memsc_cores_is_starved(pool->cpu)) {
		memsc_pool_raise_doorbell(pool);
		return;
	}
	rcu_read_lock();
	spin_lock(&scanner->lock);
	task = scanner->task;
	pool->watched_since = ktime_get_ns();
	if (task && list_empty(&pool->scanner_node)) {
		memsc_pool_get(pool);
		list_add_tail(&pool->scanner_node, &scanner->pools);
		scanner->nr_pools++;
	}
	spin_unlock(&scanner->lock);
	if (task)
		wake_up_process(task);
	else
		memsc_pool_raise_doorbell(pool);
	rcu_read_unlock();
}

/*
 * A real-time task holds @cpu. If that is a dedicated core, no ring gets it until its scanner runs.
 * On PREEMPT_RT the scanner may have been preempted with its lock held.
 */
void memsc_scanner_mark_starved(int cpu)
{
	struct task_struct *task;

	if (!READ_ONCE(per_cpu(scanners, cpu).task))
		return;
	/* Fully ordered: either stop() sees the mark, or this sees that the scanner has gone. */
	memsc_cores_set_starved(cpu, true);
	rcu_read_lock();
	task = READ_ONCE(per_cpu(scanners, cpu).task);
	if (task)
		wake_up_process(task);
	else
		memsc_cores_set_starved(cpu, false);
	rcu_read_unlock();
}

bool memsc_scanner_is_running(int cpu)
{
	struct task_struct *task;
	bool running;

	rcu_read_lock();
	task = READ_ONCE(per_cpu(scanners, cpu).task);
	running = task && READ_ONCE(task->on_cpu);
	rcu_read_unlock();
	return running;
}

/* Returns whether to go on watching. A poller that goes idle later asks again. */
static bool look_at(struct scanner *scanner, struct memsc_pool *pool, u64 now, bool contended)
{
	s64 scan_ns = min_t(s64, (s64)READ_ONCE(memsc_scan_us) * NSEC_PER_USEC,
			    READ_ONCE(pool->hot.window.scan_ns));

	if (READ_ONCE(pool->poller) || READ_ONCE(pool->closing) || READ_ONCE(pool->asleep))
		return false;
	if (READ_ONCE(pool->board->summary)) {
		memsc_pool_wake(pool);
		return false;
	}
	if ((READ_ONCE(pool->nr_watched) && scanner->task && READ_ONCE(memsc_enabled) &&
	     READ_ONCE(memsc_watch)) ||
	    (!contended && (s64)(now - pool->watched_since) < scan_ns))
		return true;
	memsc_pool_raise_doorbell(pool);
	return false;
}

/* The pools share @spent_ns, which their watchdogs charge to their cgroups. */
static void scan(struct scanner *scanner, u64 now, u64 spent_ns, bool contended)
{
	struct memsc_pool *pool, *next;

	spin_lock(&scanner->lock);
	if (scanner->nr_pools > 1)
		spent_ns = div_u64(spent_ns, scanner->nr_pools);
	list_for_each_entry_safe(pool, next, &scanner->pools, scanner_node) {
		WRITE_ONCE(pool->scanned_ns, pool->scanned_ns + spent_ns);
		if (!look_at(scanner, pool, now, contended)) {
			list_del_init(&pool->scanner_node);
			scanner->nr_pools--;
			memsc_pool_put(pool);
		}
	}
	spin_unlock(&scanner->lock);
}

/* The time since the last call, unless another task has run in it, or an outbox pays for it. */
static u64 time_spent(struct scanner *scanner, u64 now)
{
	unsigned long switches = current->nvcsw + current->nivcsw;
	bool counts = switches == scanner->switches && !memsc_sender_is_serving(scanner->cpu);
	u64 spent = now - scanner->scanned_at;

	scanner->switches = switches;
	scanner->scanned_at = now;
	return counts ? spent : 0;
}

static int scanner_main(void *argument)
{
	struct scanner *scanner = argument;
	bool contended = false, sending = false;
	int cpu = scanner->cpu;
	u64 checked_at = 0;

	scanner->scanned_at = ktime_get_ns();
	for (;;) {
		ktime_t nap = NAP_NS;
		bool idle;
		u64 now;

		set_current_state(TASK_INTERRUPTIBLE);
		if (kthread_should_stop())
			break;
		if (unlikely(memsc_cores_is_starved(cpu)) && raw_smp_processor_id() == cpu)
			memsc_cores_set_starved(cpu, false);
		idle = !memsc_sender_has_outboxes(cpu) && list_empty(&scanner->pools);
		if (idle || (contended && !sending)) {
			schedule_hrtimeout(idle ? NULL : &nap, HRTIMER_MODE_REL);
			checked_at = ktime_get_ns();
			contended = false;
		}
		__set_current_state(TASK_RUNNING);

		sending = memsc_sender_pass(cpu);
		now = ktime_get_ns();
		if (now - checked_at >= MEMSC_GRACE_NS && !sending) {
			contended = memsc_cores_contended();
			checked_at = now;
		}
		scan(scanner, now, time_spent(scanner, now), contended);
		memsc_cores_quiesce();
		cond_resched();
		cpu_relax();
	}
	__set_current_state(TASK_RUNNING);
	return 0;
}

static void start(struct scanner *scanner, int cpu)
{
	struct task_struct *task = kthread_create_on_node(scanner_main, scanner, cpu_to_node(cpu),
							  "memsc-scan/%d", cpu);

	if (IS_ERR(task)) {
		pr_warn("no scanner on CPU %d, so its callers will trap more: error %ld\n", cpu,
			PTR_ERR(task));
		return;
	}
	kthread_bind(task, cpu);
	spin_lock(&scanner->lock);
	WRITE_ONCE(scanner->task, task);
	spin_unlock(&scanner->lock);
	memsc_sender_set_task(cpu, task);
	wake_up_process(task);
}

static void stop(struct scanner *scanner)
{
	struct task_struct *task = scanner->task;

	spin_lock(&scanner->lock);
	WRITE_ONCE(scanner->task, NULL);
	spin_unlock(&scanner->lock);
	/* Pairs with memsc_scanner_mark_starved(). */
	smp_mb();
	memsc_cores_set_starved(scanner->cpu, false);
	memsc_sender_set_task(scanner->cpu, NULL);
	/* A real-time task may be keeping its core. */
	memsc_cores_unpin(task, scanner->cpu);
	kthread_stop(task);
	/* With no task, this hands every pool over to its doorbell. */
	scan(scanner, ktime_get_ns(), 0, true);
}

static void update(int cpu)
{
	struct scanner *scanner = per_cpu_ptr(&scanners, cpu);
	bool wanted = scanner->online && cpumask_test_cpu(cpu, &memsc_cores);

	lockdep_assert_held(&scanners_lock);

	if (wanted && !scanner->task)
		start(scanner, cpu);
	else if (!wanted && scanner->task)
		stop(scanner);
}

/* While the module loads or unloads no scanner is @online, so none is started. */
static int set_cores(const char *text, const struct kernel_param *param)
{
	int error = memsc_cores_set(text);
	int cpu;

	if (error)
		return error;
	mutex_lock(&scanners_lock);
	for_each_possible_cpu(cpu)
		update(cpu);
	mutex_unlock(&scanners_lock);
	return 0;
}

static int get_cores(char *page, const struct kernel_param *param)
{
	return scnprintf(page, PAGE_SIZE, "%*pbl\n", cpumask_pr_args(&memsc_cores));
}

static const struct kernel_param_ops cores = {
	.set = set_cores,
	.get = get_cores,
};

module_param_cb(cpus, &cores, NULL, 0644);
MODULE_PARM_DESC(cpus,
		 "Dedicated cores, such as 2,4-5 (default: those of isolcpus, else the last)");

static int set_online(unsigned int cpu, bool online)
{
	mutex_lock(&scanners_lock);
	per_cpu(scanners, cpu).online = online;
	update(cpu);
	mutex_unlock(&scanners_lock);
	memsc_cores_changed();
	return 0;
}

static int cpu_comes(unsigned int cpu)
{
	return set_online(cpu, true);
}

static int cpu_goes(unsigned int cpu)
{
	return set_online(cpu, false);
}

int __init memsc_scanners_start(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct scanner *scanner = per_cpu_ptr(&scanners, cpu);

		scanner->cpu = cpu;
		spin_lock_init(&scanner->lock);
		INIT_LIST_HEAD(&scanner->pools);
	}
	hotplug_state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "memsc:online", cpu_comes, cpu_goes);
	return min(hotplug_state, 0);
}

void memsc_scanners_stop(void)
{
	cpuhp_remove_state(hotplug_state);
}
