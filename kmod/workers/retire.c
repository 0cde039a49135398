// SPDX-License-Identifier: GPL-2.0
#include "retire.h"

#include <linux/delay.h>

#include "core/cores.h"
#include "core/headroom.h"
#include "core/process.h"
#include "pool/attach.h"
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

		/* An owner that is attaching looks at the limits itself. */
		if ((insist || (idle && !keeps_idle_workers(ring))) &&
		    mutex_trylock(&pool->process->attaching)) {
			memsc_detach_idle(ring, pool, insist);
			mutex_unlock(&pool->process->attaching);
		}
		memsc_ring_put(ring);
		any |= insist;
	}
	return any;
}

static bool has_jobs_on_workers(struct memsc_ring *ring)
{
	return !(ring->flags & MEMSC_RING_BATCH) && READ_ONCE(ring->nr_jobs);
}

static bool in_flight(struct memsc_ring *ring)
{
	bool busy;

	/* Another thread may have posted on a shared ring just as that lost its pool. */
	if (!READ_ONCE(ring->pool))
		return has_jobs_on_workers(ring);

	/* A worker holds the stream for a moment after its last entry, and may not have moved on. */
	while (READ_ONCE(ring->runner) && !memsc_entry_posted(READ_ONCE(ring->ordered.head)) &&
	       !fatal_signal_pending(current))
		usleep_range(20, 100);

	spin_lock_irq(&ring->lock);
	busy = memsc_ring_has_calls(ring);
	spin_unlock_irq(&ring->lock);
	return busy;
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

/* unshare() and setns() want the threads gone from the group, which nothing announces. */
static int await_leavers(void)
{
	while (memsc_workers_in_thread_group() > workers_that_may_stay()) {
		if (fatal_signal_pending(current))
			return -EINTR;
		/* A stopped worker cannot exit, and the stop is not complete without this thread. */
		if (signal_pending(current))
			return -ERESTARTNOINTR;
		usleep_range(50, 200);
	}
	return 0;
}

int memsc_retire(void)
{
	struct memsc_ring *ring;
	int error = 0;
	u32 id = 0;

	while ((ring = memsc_ring_next_owned(id))) {
		id = ring->id;
		if (in_flight(ring))
			error = -EBUSY;
		else
			memsc_detach(ring);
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
