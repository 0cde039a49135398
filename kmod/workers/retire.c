// SPDX-License-Identifier: GPL-2.0
#include "retire.h"

#include "core/cores.h"
#include "core/headroom.h"
#include "core/process.h"
#include "pool/attach.h"
#include "ring/notify.h"
#include "ring/registry.h"

/*
 * A ring with only the ordered stream stands in for the traps of a program that knows of no workers.
 * Returns why it must do without them, or 0.
 */
enum memsc_bounce memsc_must_give_way(struct memsc_ring *ring, unsigned int new_workers)
{
	if (ring->flags & MEMSC_RING_UNORDERED)
		return 0;
	return memsc_headroom_lacking(ring->owner, new_workers);
}

/* Starting a worker is too slow for an isolated CPU, and impossible once threads are forbidden. */
static bool keeps_idle_workers(struct memsc_ring *ring)
{
	return memsc_cores_isolate(ring->owner) || memsc_headroom_forbids_threads(ring->owner);
}

/* The ring with the lowest bit from *@bit on, with a reference, or NULL. */
static struct memsc_ring *next_ring(struct memsc_pool *pool, unsigned long *bit)
{
	struct memsc_ring *ring;

	rcu_read_lock();
	while ((ring = xa_find(&pool->rings, bit, ULONG_MAX, XA_PRESENT)) &&
	       !refcount_inc_not_zero(&ring->refs))
		++*bit;
	rcu_read_unlock();
	return ring;
}

/*
 * Takes workers from the rings that must give way, and from all that can do without if @idle.
 * Returns whether there were any of the first kind.
 */
bool memsc_attach_shed(struct memsc_pool *pool, bool idle)
{
	struct memsc_ring *ring;
	bool any = false;

	for (unsigned long bit = 0; (ring = next_ring(pool, &bit)); bit++) {
		bool insist = memsc_must_give_way(ring, 0);

		if (insist || (idle && !keeps_idle_workers(ring)))
			memsc_detach_idle(ring, pool, insist);
		memsc_ring_put(ring);
		any |= insist;
	}
	return any;
}

static bool has_jobs_on_workers(struct memsc_ring *ring)
{
	return !memsc_ring_is_batch(ring) && READ_ONCE(ring->nr_jobs);
}

/* Takes the caller's ring from its pool. False if it has calls in flight. */
static bool retire_ring(struct memsc_ring *ring)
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
 * A pool that has lost its rings stays while it runs a call of theirs, which may be for ever if the
 * ring is alive. A dead ring's calls have been aborted, and are worth the wait. So is a job that has
 * published its result but still counts among the pool's users.
 */
static unsigned int workers_that_may_stay(void)
{
	struct memsc_process *process = memsc_process_find();
	bool live_jobs = false, live_calls = false;
	struct memsc_ring *ring;
	unsigned int count = 0;

	if (!process)
		return 0;
	spin_lock(&process->lock);
	list_for_each_entry(ring, &process->rings, process_node) {
		live_jobs |= has_jobs_on_workers(ring);
		live_calls |= READ_ONCE(ring->runner) &&
			      (ring->owner != current ||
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
static int await_leavers(void)
{
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	bool zombies;
	int error = 0;

	add_wait_queue(&memsc_worker_events, &wait);
	while (!error && memsc_workers_in_thread_group(&zombies) > workers_that_may_stay()) {
		/* A stopped worker cannot exit, and the stop is not complete without this thread. */
		if (signal_pending(current))
			error = -ERESTARTNOINTR;
		else /* Nothing announces that a tracer has reaped a thread. */
			wait_woken(&wait, TASK_INTERRUPTIBLE, zombies ? 1 : MAX_SCHEDULE_TIMEOUT);
	}
	remove_wait_queue(&memsc_worker_events, &wait);
	return error;
}

int memsc_retire(void)
{
	struct memsc_ring *ring;
	int error = 0;
	u32 id = 0;

	while ((ring = memsc_ring_next_owned(id))) {
		id = ring->id;
		if (!retire_ring(ring))
			error = -EBUSY;
		memsc_ring_put(ring);
	}
	return error ?: await_leavers();
}

/* For a thread that is about to start a task, and cannot wait for the watchdogs. */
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
			any |= memsc_attach_shed(pool, false);
			memsc_pool_put(pool);
		}
	}
	memsc_process_put(process);
	/* A watchdog may have been first, and left workers on their way out. */
	return any ? memsc_retire() : await_leavers();
}
