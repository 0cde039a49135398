// SPDX-License-Identifier: GPL-2.0
#include "main_loop.h"

#include "core/cores.h"
#include "core/process.h"
#include "poller.h"
#include "pool/interrupt.h"
#include "runner.h"
#include "scanner.h"
#include "stream/direct.h"
#include "stream/exec.h"
#include "stream/run.h"
#include "teardown.h"
#include "user_ids.h"
#include "watchdog.h"

/* A worker that the pool can do without exits after sleeping this long. */
#define SURPLUS_JIFFIES HZ

static bool is_surplus(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;

	return memsc_worker_is_runner(worker) ||
	       READ_ONCE(pool->nr_spares) > 1 + memsc_pool_wants_spare(pool);
}

/* Whether an idle worker has been given work, or is to exit with its pool. */
static bool is_wanted(struct memsc_worker *worker)
{
	return list_empty_careful(&worker->idle_node) || READ_ONCE(worker->pool->closing);
}

/* Sleeps while on an idle list. False if the worker should exit instead of going back to work. */
static bool wait_until_needed(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;
	long timeout = SURPLUS_JIFFIES;
	bool surplus = false;

	memsc_worker_follow(worker, NULL);
	memsc_user_ids_hide();
	while (!surplus && !memsc_worker_is_dying()) {
		set_current_state(TASK_INTERRUPTIBLE);
		if (is_wanted(worker))
			break;
		if (signal_pending(current) || READ_ONCE(worker->has_stale_ids)) {
			__set_current_state(TASK_RUNNING);
			memsc_user_ids_refresh(worker);
			memsc_worker_do_pending_work(worker);
			memsc_user_ids_hide();
		} else if (READ_ONCE(pool->nr_workers) <= 1 + memsc_pool_wants_spare(pool) &&
			   !memsc_worker_is_runner(worker)) {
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
	memsc_user_ids_show();
	return !surplus;
}

/* Unless more work has come, the poller goes idle and leaves the board to the scanner or the doorbell. */
static void stop_polling(struct memsc_worker *worker, bool crowded)
{
	struct memsc_pool *pool = worker->pool;
	bool idle, scan = !crowded && pool->hot.window.scan_ns;

	spin_lock_irq(&pool->lock);
	idle = memsc_queue_empty(&pool->ready) && !READ_ONCE(pool->board->summary);
	if (idle) {
		WRITE_ONCE(pool->poller, NULL);
		memsc_worker_list_idle(worker);
	}
	spin_unlock_irq(&pool->lock);

	if (!idle)
		return;
	if (pool->cpu != MEMSC_NO_CORE && (scan || READ_ONCE(pool->nr_watched)))
		memsc_scanner_watch(pool);
	else
		memsc_pool_raise_doorbell(pool);
}

static void poll_or_go_idle(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;
	enum memsc_poll_end end;

	if (!memsc_worker_is_poller(worker)) {
		spin_lock_irq(&pool->lock);
		memsc_worker_list_idle(worker);
		/* Pairs with leaves_cpu(). */
		smp_mb();
		memsc_pool_set_poller(pool, worker);
		spin_unlock_irq(&pool->lock);
		return;
	}
	end = memsc_poll(worker);
	if (end != MEMSC_POLL_AGAIN)
		stop_polling(worker, end == MEMSC_POLL_CROWDED);
}

/*
 * Takes the worker out of the pool. False for the last one while the pool still has users: the jobs
 * of dead rings hold files, which must be closed before the process is reaped.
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
		if (memsc_worker_is_runner(worker))
			cpumask_clear_cpu(worker->cpu, pool->runner_cpus);
	} else {
		/* So that a new ring or a ready job wakes it. */
		memsc_worker_list_idle(worker);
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
		while (memsc_jobs_run(worker, NULL))
			cond_resched();
		set_current_state(TASK_IDLE);
		if (!is_wanted(worker))
			schedule();
		__set_current_state(TASK_RUNNING);
	}
	memsc_worker_follow(worker, NULL);
	memsc_interrupt_destroy(&worker->interrupt);
	irq_work_sync(&worker->wake_work);
	irq_work_sync(&worker->direct.hand_over);

	atomic64_add(current->se.sum_exec_runtime, &process->stats.dead_workers_ns);
	memsc_quota_refund(&worker->quota);
	/* The notifier stays, for the last context switch, and must not touch the pool. */
	memsc_pool_put(xchg(&worker->pool, NULL));
	memsc_user_ids_refresh(worker);
	put_cred(worker->counted_as);
	memsc_worker_exit();
}

/* Never returns: there is no user mode to return to. */
int memsc_worker_main(void *argument)
{
	struct memsc_worker *worker = argument;
	struct memsc_pool *pool = worker->pool;

	worker->counted_as = get_current_cred();
	memsc_interrupt_init(&worker->interrupt);
	memsc_direct_init(&worker->direct);
	preempt_disable();
	preempt_notifier_register(&worker->notifier);
	preempt_enable();

	while (list_empty_careful(&worker->idle_node) || wait_until_needed(worker)) {
		memsc_worker_do_pending_work(worker);
		if (memsc_worker_is_dying() || READ_ONCE(pool->closing))
			break;
		if (!memsc_worker_is_runner(worker))
			poll_or_go_idle(worker);
		else if (!memsc_cores_has_owner(worker->cpu))
			memsc_runner_step(worker);
		else
			break;
	}
	if (memsc_worker_is_dying()) {
		/* A pending SIGKILL would cut short the calls that an exec leaves to be finished. */
		memsc_worker_set_killed(false);
		memsc_exec_finish_rings(worker);
		memsc_worker_set_killed(true);
		memsc_rings_kill_all(pool->process);
	}
	leave(worker);
	return 0;
}
