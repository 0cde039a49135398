// SPDX-License-Identifier: GPL-2.0
#include "runner.h"

#include <linux/sched/clock.h>
#include <linux/sched/stat.h>

#include "core/cores.h"
#include "stream/run.h"

/* A runner leaves a new entry to the poller for this long, so that lone calls keep one core busy. */
#define POLLER_FIRST_NS 500

static bool is_recalled(struct memsc_pool *pool)
{
	return READ_ONCE(pool->recalls) && !READ_ONCE(pool->nr_spares);
}

/* Moves to the pool's own core as its spare, for which recall_runner() is waiting. */
static void become_spare(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;

	memsc_worker_set_name(current, pool->cpu);
	spin_lock_irq(&pool->lock);
	cpumask_clear_cpu(worker->cpu, pool->runner_cpus);
	worker->cpu = pool->cpu;
	memsc_worker_list_idle(worker);
	/* Pairs with leaves_cpu(). */
	smp_mb();
	memsc_pool_set_poller(pool, worker);
	spin_unlock_irq(&pool->lock);
	memsc_worker_follow(worker, NULL);
	memsc_cores_pin(current, cpumask_of(pool->cpu));
}

/* Runs some jobs, or else polls for more and then goes on the idle list. */
void memsc_runner_step(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;
	u64 now, until, due;
	int turns = 0;

	if (unlikely(is_recalled(pool))) {
		become_spare(worker);
		return;
	}
	memsc_worker_begin_calls(worker, NULL);
	while (memsc_jobs_run(worker, worker->followed) && ++turns < MEMSC_JOB_TURNS &&
	       !memsc_worker_has_pending_work() && !is_recalled(pool))
		;
	memsc_worker_end_calls(worker);
	if (turns)
		return;
	now = local_clock();
	due = now + POLLER_FIRST_NS;
	until = now +
		memsc_window_for_runner(&pool->hot.window, !atomic_read(&pool->nr_full_polling));
	while (memsc_queue_empty(&pool->ready) && now < until && single_task_running() &&
	       !memsc_worker_has_pending_work() && !is_recalled(pool)) {
		struct memsc_kring *ring = worker->followed;

		now = local_clock();
		if (!ring || READ_ONCE(ring->pool) != pool || !memsc_unordered_waits(ring))
			due = now + POLLER_FIRST_NS;
		else if (now >= due)
			return;
		memsc_cores_quiesce();
		cpu_relax();
	}
	if (!memsc_queue_empty(&pool->ready))
		return;

	spin_lock_irq(&pool->lock);
	if (memsc_queue_empty(&pool->ready))
		memsc_worker_list_idle(worker);
	spin_unlock_irq(&pool->lock);
}
