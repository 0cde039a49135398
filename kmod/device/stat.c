// SPDX-License-Identifier: GPL-2.0
#include "stat.h"

#include <linux/uaccess.h>

#include "pool/pool.h"
#include "ring/stats.h"

static void count_rings(struct memsc_process *process, struct memsc_stat *stat)
{
	struct memsc_counts counts;
	struct memsc_kring *ring;

	spin_lock(&process->lock);
	counts = process->stats.dead_rings;
	list_for_each_entry(ring, &process->rings, process_node)
		memsc_stats_add_ring(&counts, ring);
	stat->rings = process->nr_rings;
	spin_unlock(&process->lock);

	stat->calls = counts.calls;
	stat->batched = counts.batched;
	stat->batches = counts.batches;
	stat->enters = counts.enters;
}

static void count_workers(struct memsc_process *process, struct memsc_stat *stat)
{
	stat->worker_ns = atomic64_read(&process->stats.dead_workers_ns);
	for (int index = 0; index < MEMSC_BOARDS; index++) {
		struct memsc_pool *pool = memsc_pool_get_at(process, index);
		struct memsc_worker *worker;

		if (!pool)
			continue;

		spin_lock_irq(&pool->lock);
		list_for_each_entry(worker, &pool->workers, pool_node) {
			stat->workers++;
			stat->worker_ns += READ_ONCE(worker->task->se.sum_exec_runtime);
		}
		spin_unlock_irq(&pool->lock);
		memsc_pool_put(pool);
	}
}

long memsc_stats_read(struct memsc_stat __user *argument)
{
	struct memsc_process *process;
	struct memsc_stat stat = {};

	if (get_user(stat.pid, &argument->pid) || get_user(stat.flags, &argument->flags))
		return -EFAULT;
	if ((stat.flags & ~MEMSC_STAT_NEXT) || stat.pid < 0)
		return -EINVAL;
	if (stat.flags & MEMSC_STAT_NEXT)
		process = memsc_process_find_visible(stat.pid + 1L, INT_MAX, &stat.pid);
	else
		process = memsc_process_find_visible(stat.pid, stat.pid, &stat.pid);
	if (!process)
		return -ESRCH;

	stat.since = process->stats.since;
	count_rings(process, &stat);
	count_workers(process, &stat);
	stat.deferred = atomic64_read(&process->stats.deferred);
	stat.sender_ns = atomic64_read(&process->stats.sender_ns);
	for (int reason = 0; reason < MEMSC_BOUNCE_LIMIT; reason++)
		stat.bounces[reason] = atomic64_read(&process->stats.bounces[reason]);
	memsc_process_put(process);
	return copy_to_user(argument, &stat, sizeof(stat)) ? -EFAULT : 0;
}
