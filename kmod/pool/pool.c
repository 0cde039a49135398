// SPDX-License-Identifier: GPL-2.0
#include "pool.h"

#include <linux/sched/task.h>
#include <linux/slab.h>

#include "core/cores.h"
#include "core/process.h"

/* Schedules the next check, on an ordinary CPU: on PREEMPT_RT a real-time task starves timers too. */
void memsc_pool_arm_watchdog(struct memsc_pool *pool, unsigned long delay)
{
	/* A CPU that is active stays online for as long as this lasts. */
	rcu_read_lock();
	mod_delayed_work_on(memsc_cores_first_ordinary(), memsc_workqueue, &pool->watchdog.work,
			    delay);
	rcu_read_unlock();
}

/* Brings the watchdog back to its usual period. Call when waking a worker. */
static void alert_watchdog(struct memsc_pool *pool)
{
	lockdep_assert_held(&pool->lock);

	if (likely(!pool->watchdog.slow))
		return;
	pool->watchdog.slow = false;
	memsc_pool_arm_watchdog(pool, MEMSC_WATCHDOG_JIFFIES);
}

static void free_pool(struct memsc_pool *pool)
{
	xa_destroy(&pool->rings);
	free_cpumask_var(pool->cpus);
	free_cpumask_var(pool->runner_cpus);
	kfree(pool);
}

/* The pool that uses board number @index, with a reference, or NULL. */
struct memsc_pool *memsc_pool_get_at(struct memsc_process *process, unsigned int index)
{
	struct memsc_pool *pool;

	spin_lock(&process->lock);
	pool = process->pools[index];
	if (pool && !refcount_inc_not_zero(&pool->refs))
		pool = NULL;
	spin_unlock(&process->lock);
	return pool;
}

/* Not from interrupts. */
void memsc_pool_put(struct memsc_pool *pool)
{
	struct memsc_process *process = pool->process;

	if (!refcount_dec_and_test(&pool->refs))
		return;
	while (pool->hot.count)
		memsc_ring_put(pool->hot.rings[--pool->hot.count].ring);
	spin_lock(&process->lock);
	process->pools[pool->index] = NULL;
	spin_unlock(&process->lock);
	free_pool(pool);
	memsc_process_put(process);
}

static bool take_board(struct memsc_pool *pool, struct memsc_process *process)
{
	unsigned int index = 0;

	spin_lock(&process->lock);
	while (index < MEMSC_BOARDS && process->pools[index])
		index++;
	if (index < MEMSC_BOARDS) {
		process->pools[index] = pool;
		refcount_inc(&process->refs);
		pool->process = process;
		pool->index = index;
		pool->board = &process->boards[index];
		memset(pool->board, 0, sizeof(*pool->board));
		WRITE_ONCE(pool->board->doorbell, 1);
	}
	spin_unlock(&process->lock);
	return pool->board;
}

/*
 * Returns a pool without workers, with a reference, or NULL. The caller holds the process's
 * @attaching, and becomes the pool's first user.
 */
struct memsc_pool *memsc_pool_create(struct memsc_process *process, int cpu,
				     const struct cpumask *cpus, u64 generation)
{
	struct memsc_pool *pool = kzalloc(sizeof(*pool), GFP_KERNEL_ACCOUNT);

	if (!pool)
		return NULL;
	spin_lock_init(&pool->lock);
	memsc_queue_init(&pool->ready);
	INIT_LIST_HEAD(&pool->workers);
	INIT_LIST_HEAD(&pool->spares);
	INIT_LIST_HEAD(&pool->idle_runners);
	INIT_LIST_HEAD(&pool->scanner_node);
	xa_init_flags(&pool->rings, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	atomic_set(&pool->users, 1);
	refcount_set(&pool->refs, 1);
	pool->asleep = true;
	pool->cpu = cpu;
	pool->generation = generation;
	pool->uid = current_uid();
	pool->suid = current_suid();
	if (!zalloc_cpumask_var(&pool->cpus, GFP_KERNEL_ACCOUNT) ||
	    !zalloc_cpumask_var(&pool->runner_cpus, GFP_KERNEL_ACCOUNT) ||
	    !take_board(pool, process)) {
		free_pool(pool);
		return NULL;
	}
	cpumask_copy(pool->cpus, cpus);
	if (cpu != MEMSC_NO_CORE) {
		cpumask_set_cpu(cpu, pool->runner_cpus);
		pool->nr_cores = cpumask_weight(cpus);
	}
	return pool;
}

/* Drops @users, and closes the pool with the last. It may then be freed, unless the caller has a reference. */
void memsc_pool_unuse_many(struct memsc_pool *pool, unsigned int users)
{
	struct memsc_worker *worker;
	unsigned long flags;

	if (!atomic_sub_and_test(users, &pool->users))
		return;
	spin_lock_irqsave(&pool->lock, flags);
	WRITE_ONCE(pool->closing, true);
	alert_watchdog(pool);
	list_for_each_entry(worker, &pool->workers, pool_node)
		wake_up_process(worker->task);
	spin_unlock_irqrestore(&pool->lock, flags);
}

static void count_ring(struct memsc_pool *pool, struct memsc_kring *ring, int change)
{
	spin_lock_irq(&pool->lock);
	WRITE_ONCE(pool->nr_rings, pool->nr_rings + change);
	if (ring->flags & MEMSC_RING_UNORDERED)
		WRITE_ONCE(pool->may_have_jobs, true);
	if (ring->flags & MEMSC_RING_WATCHED)
		WRITE_ONCE(pool->nr_watched, pool->nr_watched + change);
	spin_unlock_irq(&pool->lock);
	memsc_cores_count_ring(pool->cpu, change);
}

/* For a user of the pool. Returns the ring's bit on the board, or -errno. */
int memsc_pool_add_ring(struct memsc_pool *pool, struct memsc_kring *ring)
{
	u32 bit;
	int error = xa_alloc(&pool->rings, &bit, ring, XA_LIMIT(0, MEMSC_BOARD_RINGS - 1),
			     GFP_KERNEL_ACCOUNT);

	if (error)
		return error;
	atomic_inc(&pool->users);
	count_ring(pool, ring, 1);
	wake_up_all(&memsc_worker_events);
	return bit;
}

void memsc_pool_remove_ring(struct memsc_pool *pool, struct memsc_kring *ring, unsigned int bit)
{
	xa_erase(&pool->rings, bit);
	count_ring(pool, ring, -1);
	memsc_pool_unuse(pool);
}

/* For a user of the pool: one of its threads, with a reference. */
struct task_struct *memsc_pool_get_worker(struct memsc_pool *pool)
{
	struct task_struct *task;

	spin_lock_irq(&pool->lock);
	task = list_first_entry(&pool->workers, struct memsc_worker, pool_node)->task;
	get_task_struct(task);
	spin_unlock_irq(&pool->lock);
	return task;
}

/* Whether a worker is on a CPU at this moment. */
bool memsc_pool_is_running(struct memsc_pool *pool)
{
	struct memsc_worker *worker;
	bool running = false;

	spin_lock_irq(&pool->lock);
	list_for_each_entry(worker, &pool->workers, pool_node)
		running |= worker->cpu == pool->cpu && READ_ONCE(worker->task->on_cpu);
	spin_unlock_irq(&pool->lock);
	return running;
}

void memsc_worker_list_idle(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;

	list_add(&worker->idle_node,
		 memsc_worker_is_runner(worker) ? &pool->idle_runners : &pool->spares);
	if (!memsc_worker_is_runner(worker))
		WRITE_ONCE(pool->nr_spares, pool->nr_spares + 1);
}

void memsc_worker_unlist_idle(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;

	lockdep_assert_held(&pool->lock);

	if (list_empty(&worker->idle_node))
		return;
	list_del_init_careful(&worker->idle_node);
	if (!memsc_worker_is_runner(worker))
		WRITE_ONCE(pool->nr_spares, pool->nr_spares - 1);
}

/* Makes @worker the poller, unless there is one. */
void memsc_pool_set_poller(struct memsc_pool *pool, struct memsc_worker *worker)
{
	lockdep_assert_held(&pool->lock);

	/* Pairs with the release by a poller that blocks, which hands over the hot set. */
	if (smp_load_acquire(&pool->poller))
		return;
	WRITE_ONCE(pool->board->doorbell, 0);
	WRITE_ONCE(pool->asleep, false);
	alert_watchdog(pool);
	memsc_window_wake(&pool->hot.window, !memsc_queue_empty(&pool->ready));
	/* Pairs with memsc_worker_is_poller(), and passes the hot set on. */
	smp_store_release(&pool->poller, worker);
	/*
	 * Last, and a release. A worker that is awake reads its place on the list without the lock.
	 * If it found itself off the list but not the poller, it would go back to sleep as both.
	 */
	memsc_worker_unlist_idle(worker);
}

static void wake_poller(struct memsc_pool *pool)
{
	struct memsc_worker *spare;

	spare = list_first_entry_or_null(&pool->spares, struct memsc_worker, idle_node);
	if (spare && !READ_ONCE(pool->poller)) {
		memsc_pool_set_poller(pool, spare);
		wake_up_process(spare->task);
	}
}

/*
 * Call after giving the pool work. A poller looks for work once more after it has stopped, which
 * it does under the lock. With no spare, the worker that is in a call looks when that returns.
 */
void memsc_pool_wake(struct memsc_pool *pool)
{
	unsigned long flags;

	spin_lock_irqsave(&pool->lock, flags);
	wake_poller(pool);
	spin_unlock_irqrestore(&pool->lock, flags);
}

/* Sets a ring's bit on the board, as an owner does in memsc_client_announce(). */
void memsc_pool_announce(struct memsc_pool *pool, unsigned int bit)
{
	set_bit(bit, (unsigned long *)pool->board->rings);
	/* The poller takes the summary first, in collect_announcements(). */
	smp_mb__after_atomic();
	set_bit(bit / 64, (unsigned long *)&pool->board->summary);
}

/* Begins the last idle tier, in which nothing watches the board. */
void memsc_pool_raise_doorbell(struct memsc_pool *pool)
{
	spin_lock_irq(&pool->lock);
	if (!READ_ONCE(pool->poller)) {
		WRITE_ONCE(pool->asleep, true);
		WRITE_ONCE(pool->board->doorbell, 1);
		/*
		 * memsc_client_announce() stores the summary and then loads the doorbell. Without
		 * this barrier each side could miss the other, and the call would wait for ever.
		 */
		smp_mb();
		if (READ_ONCE(pool->board->summary))
			wake_poller(pool);
	}
	spin_unlock_irq(&pool->lock);
}

/* As memsc_pool_wake(), and if jobs are ready, also wakes a runner. */
void memsc_pool_wake_for_jobs(struct memsc_pool *pool)
{
	struct memsc_worker *runner;
	unsigned long flags;

	spin_lock_irqsave(&pool->lock, flags);
	runner = list_first_entry_or_null(&pool->idle_runners, struct memsc_worker, idle_node);
	if (runner && !memsc_queue_empty(&pool->ready)) {
		memsc_worker_unlist_idle(runner);
		wake_up_process(runner->task);
	}
	wake_poller(pool);
	spin_unlock_irqrestore(&pool->lock, flags);
}
