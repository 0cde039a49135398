// SPDX-License-Identifier: GPL-2.0
#include "retire.h"

#include "core/cores.h"
#include "core/headroom.h"
#include "core/process.h"
#include "pool/attach.h"
#include "ring/notify.h"
#include "ring/registry.h"

/*
 * The longest wait while a worker is a zombie. The event that follows a tracer's reaping is an RCU
 * callback, which a CPU in rcu_nocbs or nohz_full may put off for 10 s (CONFIG_RCU_LAZY).
 */
#define ZOMBIE_JIFFIES (HZ / 10)

/*
 * Returns why a limit of the process keeps workers from the ring, or 0. Only a ring without the
 * unordered stream yields to limits: it replaces the traps of a program that knows of no workers.
 */
enum memsc_bounce memsc_ring_near_limit(struct memsc_kring *ring, unsigned int new_workers)
{
	if (ring->flags & MEMSC_RING_UNORDERED)
		return 0;
	return memsc_headroom_lacking(memsc_ring_owner(ring), new_workers);
}

/* Whether the ring could not start workers again: too slow on an isolated CPU, or forbidden. */
static bool keeps_idle_workers(struct memsc_kring *ring)
{
	struct task_struct *owner;
	bool keeps;

	rcu_read_lock();
	owner = rcu_dereference(ring->owner);
	keeps = memsc_task_is_isolated(owner) || memsc_headroom_forbids_threads(owner);
	rcu_read_unlock();
	return keeps;
}

/* The ring with the lowest bit from *@bit on, with a reference, or NULL. */
static struct memsc_kring *next_ring(struct memsc_pool *pool, unsigned long *bit)
{
	struct memsc_kring *ring;

	rcu_read_lock();
	while ((ring = xa_find(&pool->rings, bit, ULONG_MAX, XA_PRESENT)) &&
	       !refcount_inc_not_zero(&ring->refs))
		++*bit;
	rcu_read_unlock();
	return ring;
}

/*
 * Detaches the rings that are near a limit and, if the pool is @idle, all that can do without
 * workers. Returns whether any was near a limit.
 */
bool memsc_retire_unneeded(struct memsc_pool *pool, bool idle)
{
	struct memsc_kring *ring;
	bool any = false;

	for (unsigned long bit = 0; (ring = next_ring(pool, &bit)); bit++) {
		bool insist = memsc_ring_near_limit(ring, 0);

		if (insist || (idle && !keeps_idle_workers(ring)))
			memsc_detach_idle(ring, pool, insist);
		memsc_ring_put(ring);
		any |= insist;
	}
	return any;
}

static bool has_jobs_on_workers(struct memsc_kring *ring)
{
	return !memsc_ring_is_batch(ring) && READ_ONCE(ring->nr_jobs);
}

/* Takes the caller's ring from its pool. False if it has calls in flight. */
static bool retire_ring(struct memsc_kring *ring)
{
	struct memsc_pool *pool;

	while ((pool = READ_ONCE(ring->pool))) {
		/* A worker holds the stream for a moment after its last entry. */
		memsc_notify_sleep(ring, MEMSC_WAIT_RELEASE | MEMSC_WAIT_POSTED, 0,
				   MEMSC_TASK_AWAITS_WORKER, NULL);
		if (memsc_detach_idle(ring, pool, false))
			return true;
		if (READ_ONCE(ring->pool) == pool)
			return false;
	}
	return !has_jobs_on_workers(ring);
}

/*
 * Counts the workers that are not worth waiting for: those whose pool has rings, or may be running a
 * call for a live ring that has moved, which can last for ever. A dead ring's calls have been aborted,
 * so they end soon, as does a job that has published its result but still uses the pool.
 */
static unsigned int workers_that_may_stay(void)
{
	struct memsc_process *process = memsc_process_find();
	bool live_jobs = false, live_calls = false;
	struct memsc_kring *ring;
	unsigned int count = 0;

	if (!process)
		return 0;
	spin_lock(&process->lock);
	list_for_each_entry(ring, &process->rings, process_node) {
		live_jobs |= has_jobs_on_workers(ring);
		live_calls |= READ_ONCE(ring->runner) &&
			      (!memsc_ring_is_own(ring) ||
			       memsc_entry_posted(READ_ONCE(ring->ordered.head)));
	}
	for (int index = 0; index < MEMSC_BOARDS; index++) {
		struct memsc_pool *pool = process->pools[index];

		if (pool && (READ_ONCE(pool->nr_rings) || live_calls ||
			     (live_jobs && atomic_read(&pool->users))))
			count += READ_ONCE(pool->nr_workers);
	}
	spin_unlock(&process->lock);
	memsc_process_put(process);
	return count;
}

/* Waits until the workers that can go have left the thread group, as unshare() and setns() need. */
static int wait_for_exits(void)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	bool zombies;
	int error = 0;

	add_wait_queue(&memsc_worker_events, &wait);
	while (!error && memsc_workers_in_thread_group(&zombies) > workers_that_may_stay()) {
		/* A stopped worker cannot exit, and the stop is not complete without this thread. */
		if (signal_pending(current))
			error = -ERESTARTNOINTR;
		else
			wait_woken(&wait, TASK_INTERRUPTIBLE,
				   zombies ? ZOMBIE_JIFFIES : MAX_SCHEDULE_TIMEOUT);
	}
	remove_wait_queue(&memsc_worker_events, &wait);
	return error;
}

int memsc_retire(void)
{
	struct memsc_kring *ring;
	int error = 0;
	u32 id = 0;

	while ((ring = memsc_ring_next_owned(id))) {
		id = ring->id;
		if (!retire_ring(ring))
			error = -EBUSY;
		memsc_ring_put(ring);
	}
	return error ?: wait_for_exits();
}

/* Ends workers at once where a limit on tasks is near, since the caller is about to start one. */
int memsc_make_room(void)
{
	struct memsc_process *process;
	bool any = false;

	if (!memsc_headroom_lacking(current, 0))
		return 0;
	process = memsc_process_find();
	if (!process)
		return 0;
	for (int index = 0; index < MEMSC_BOARDS; index++) {
		struct memsc_pool *pool = memsc_pool_get_at(process, index);

		if (pool) {
			any |= memsc_retire_unneeded(pool, false);
			memsc_pool_put(pool);
		}
	}
	memsc_process_put(process);
	/* A watchdog may have been first, and left workers on their way out. */
	return any ? memsc_retire() : wait_for_exits();
}
