// SPDX-License-Identifier: GPL-2.0
#include "attach.h"

#include <linux/delay.h>

#include "call/context.h"
#include "core/cores.h"
#include "core/headroom.h"
#include "core/process.h"
#include "core/settings.h"
#include "pool.h"
#include "stream/ordered.h"
#include "worker.h"
#include "workers/scanner.h"

/* For find_pool(). */
#define ANY_CORE (-2)
/* A poller and a spare. */
#define FIRST_WORKERS 2

static void publish_needs(struct memsc_ring *ring)
{
	u32 needs = ring->polled ? 0 : MEMSC_NEED_ANNOUNCE;

	lockdep_assert_held(&ring->lock);

	if (!ring->pool || ring->misfit)
		needs = MEMSC_NEED_ENTER;
	if (needs && (ring->polled || READ_ONCE(ring->runner)))
		needs |= MEMSC_NEED_HELD;
	WRITE_ONCE(ring->control->needs, needs);
}

/* For @pool's poller. False if the ring has left the pool. */
bool memsc_set_polled(struct memsc_ring *ring, struct memsc_pool *pool, bool polled)
{
	bool ours;

	spin_lock_irq(&ring->lock);
	ours = ring->pool == pool;
	if (ours) {
		ring->polled = polled;
		publish_needs(ring);
	}
	spin_unlock_irq(&ring->lock);
	return ours;
}

/* For one that has held the ordered stream without being the ring's poller, and has let go. */
void memsc_hand_back(struct memsc_ring *ring)
{
	spin_lock_irq(&ring->lock);
	publish_needs(ring);
	spin_unlock_irq(&ring->lock);
	memsc_kick(ring);
}

/* Makes sure that a worker will look at whatever the ring has waiting. */
void memsc_kick(struct memsc_ring *ring)
{
	if (!memsc_ring_has_work(ring))
		return;
	spin_lock_irq(&ring->lock);
	if (ring->pool) {
		memsc_pool_announce(ring->pool, ring->bit);
		memsc_pool_wake(ring->pool);
	}
	spin_unlock_irq(&ring->lock);
}

/* @pool goes on answering, so that nothing already posted is stranded, until the owner enters. */
void memsc_misfit(struct memsc_ring *ring, struct memsc_pool *pool)
{
	spin_lock_irq(&ring->lock);
	if (ring->pool == pool) {
		WRITE_ONCE(ring->misfit, true);
		publish_needs(ring);
	}
	spin_unlock_irq(&ring->lock);
}

static void count_steady(struct memsc_ring *ring, int change)
{
	lockdep_assert_held(&ring->lock);

	if (ring->pool && ring->steady)
		atomic_add(change, &ring->pool->nr_steady);
}

/*
 * Takes note of the CPUs that the owner may use now, or of the ring's death. An owner that is
 * pinned to its workers' core gets others when it next enters, if there is another core.
 */
void memsc_follow_owner(struct memsc_ring *ring)
{
	bool steady = !(ring->flags & MEMSC_RING_ADAPTIVE) || memsc_cores_isolate(ring->owner);
	bool spins = ring->flags & MEMSC_RING_WATCHED;
	int cpu = memsc_cores_pinned_to(ring->owner);

	spin_lock_irq(&ring->lock);
	if (ring->dead)
		cpu = MEMSC_NO_CORE;
	if (ring->owner_cpu != cpu) {
		memsc_cores_count_owner(ring->owner_cpu, spins, -1);
		memsc_cores_count_owner(cpu, spins, 1);
		ring->owner_cpu = cpu;
	}
	if (ring->steady != steady) {
		count_steady(ring, -1);
		WRITE_ONCE(ring->steady, steady);
		count_steady(ring, 1);
	}
	if (ring->pool && ring->pool->parallel && ring->pool->cpu == cpu) {
		WRITE_ONCE(ring->misfit, true);
		publish_needs(ring);
	}
	spin_unlock_irq(&ring->lock);
}

bool memsc_attach_needed(struct memsc_ring *ring)
{
	return !READ_ONCE(ring->pool) || READ_ONCE(ring->misfit) ||
	       READ_ONCE(ring->era) != memsc_cores_era();
}

/* Takes the ring from its pool, if it has one, and gives it to @pool, which may be NULL. */
static void move_and_unlock(struct memsc_ring *ring, struct memsc_pool *pool, unsigned int bit)
	__releases(&ring->lock)
{
	struct memsc_control *control = ring->control;

	if (!ring->dead || !pool) {
		struct memsc_pool *old = ring->pool;

		WRITE_ONCE(control->board, pool ? pool->index : 0);
		WRITE_ONCE(control->bit, bit);
		WRITE_ONCE(control->core, pool ? pool->cpu : MEMSC_NO_CORE);
		WRITE_ONCE(ring->misfit, false);
		count_steady(ring, -1);
		WRITE_ONCE(ring->pool, pool);
		count_steady(ring, 1);
		WRITE_ONCE(ring->era, pool ? pool->era : 0);
		ring->polled = false;
		publish_needs(ring);
		swap(ring->bit, bit);
		pool = old;
	}
	spin_unlock_irq(&ring->lock);
	/* Pairs with memsc_notify(): a worker that lets go of the ring later sees that it moved. */
	smp_mb();
	if (pool)
		memsc_pool_remove_ring(pool, ring, bit);
}

static void move(struct memsc_ring *ring, struct memsc_pool *pool, unsigned int bit)
{
	spin_lock_irq(&ring->lock);
	move_and_unlock(ring, pool, bit);
}

void memsc_detach(struct memsc_ring *ring)
{
	move(ring, NULL, 0);
}

static bool fits(struct memsc_pool *pool)
{
	struct task_struct *worker = memsc_pool_sample(pool);
	bool same = memsc_pool_is_for(pool, current_cred()) && memsc_context_matches(worker);

	put_task_struct(worker);
	return same;
}

/* An open pool, other than the ring's own, that has room and fits the caller. It is left in use. */
static struct memsc_pool *find_pool(struct memsc_ring *ring, int cpu)
{
	struct memsc_process *process = ring->process;

	for (int index = 0; index < MEMSC_BOARDS; index++) {
		struct memsc_pool *pool;

		spin_lock(&process->lock);
		pool = process->pools[index];
		if (pool && (pool == READ_ONCE(ring->pool) || READ_ONCE(pool->misplaced) ||
			     pool->era != memsc_cores_era() ||
			     READ_ONCE(pool->nr_rings) == MEMSC_BOARD_RINGS ||
			     (cpu != ANY_CORE && pool->cpu != cpu) || !memsc_pool_try_use(pool)))
			pool = NULL;
		spin_unlock(&process->lock);

		if (pool && fits(pool))
			return pool;
		if (pool)
			memsc_pool_unuse(pool);
	}
	return NULL;
}

/* Whether a worker on @cpu could run beside the caller now. @pool may be NULL. */
static bool core_to_spare(struct memsc_pool *pool, int cpu, const struct cpumask *cpus)
{
	if (!memsc_cores_step_aside(cpu))
		return false;
	if (pool && memsc_pool_is_running(pool))
		return true;
	if (cpu == MEMSC_NO_CORE)
		return memsc_cores_any_idle(cpus);
	return memsc_scanner_is_running(cpu) || memsc_cores_any_idle(cpumask_of(cpu));
}

/* Tells the owner how long to spin and which calls are sparse, for where it now runs. Returns core_to_spare(). */
static bool review(struct memsc_ring *ring, struct memsc_pool *pool)
{
	bool spare = core_to_spare(pool, pool->cpu, pool->cpus);
	bool shares = pool->cpu == MEMSC_NO_CORE ? !spare : pool->cpu == raw_smp_processor_id();
	unsigned int spins = shares ? 0 : memsc_cores_spins();
	unsigned int gap_us = READ_ONCE(ring->steady) ? 0 : READ_ONCE(memsc_gap_us);

	WRITE_ONCE(ring->shares_core, shares);
	if (READ_ONCE(ring->control->gap_us) != gap_us)
		WRITE_ONCE(ring->control->gap_us, gap_us);
	if (READ_ONCE(ring->control->spins) != spins)
		WRITE_ONCE(ring->control->spins, spins);
	return spare;
}

bool memsc_attach_review(struct memsc_ring *ring)
{
	struct memsc_pool *pool;
	bool spare;

	spin_lock_irq(&ring->lock);
	pool = ring->pool;
	if (pool)
		memsc_pool_get(pool);
	spin_unlock_irq(&ring->lock);
	if (!pool)
		return false;
	spare = review(ring, pool);
	memsc_pool_put(pool);
	return spare;
}

/*
 * A ring with only the ordered stream stands in for the traps of a program that knows of no workers.
 * Returns why it must do without them, or 0.
 */
static enum memsc_bounce must_give_way(struct memsc_ring *ring, unsigned int new_workers)
{
	if (ring->flags & MEMSC_RING_UNORDERED)
		return 0;
	return memsc_headroom_lacking(ring->owner, new_workers);
}

static enum memsc_bounce attach(struct memsc_ring *ring, bool if_spare, struct cpumask *cpus)
{
	u64 era = memsc_cores_era();
	int bit, cpu = memsc_cores_choose(ring->owner, cpus);
	struct memsc_pool *pool = find_pool(ring, cpu);
	enum memsc_bounce reason = must_give_way(ring, FIRST_WORKERS);

	if (reason) {
		if (READ_ONCE(ring->pool) && memsc_ordered_dismiss(ring, reason))
			memsc_detach(ring);
		goto out;
	}
	reason = MEMSC_BOUNCE_CROWDED;
	if (!core_to_spare(pool, cpu, cpus) && if_spare)
		goto out;
	reason = MEMSC_BOUNCE_NO_WORKER;
	if (!pool)
		pool = memsc_pool_create(ring->process, cpu, cpus, era);
	if (!pool)
		pool = find_pool(ring, ANY_CORE);
	if (!pool)
		goto out;
	bit = memsc_pool_add_ring(pool, ring);
	if (bit < 0)
		goto out;
	/* The only worker may be blocked in another ring's call. */
	if (!memsc_worker_ensure_spare(pool)) {
		memsc_pool_remove_ring(pool, ring, bit);
		goto out;
	}
	move(ring, pool, bit);
	review(ring, pool);
	/* Even with nothing posted: a watched ring needs the scanner, which a poller starts. */
	memsc_pool_wake(pool);
	reason = 0;
out:
	if (pool)
		memsc_pool_unuse(pool);
	return reason;
}

/* Finds or starts workers that fit the owner. Returns 0, or why it has not. */
enum memsc_bounce memsc_attach(struct memsc_ring *ring, bool if_spare)
{
	enum memsc_bounce reason = MEMSC_BOUNCE_NO_WORKER;
	cpumask_var_t cpus;

	if (!alloc_cpumask_var(&cpus, GFP_KERNEL))
		return reason;
	if (!mutex_lock_killable(&ring->process->attaching)) {
		/* Another thread may have attached a shared ring meanwhile. */
		reason = memsc_attach_needed(ring) ? attach(ring, if_spare, cpus) : 0;
		mutex_unlock(&ring->process->attaching);
	}
	free_cpumask_var(cpus);
	return reason;
}

/* In this order, so that a worker that claims the stream or moves it on meanwhile is seen. */
static bool ordered_in_flight(struct memsc_ring *ring)
{
	struct memsc_entry *head = READ_ONCE(ring->ordered.head);

	if (memsc_entry_posted(head))
		return true;
	/* Pairs with memsc_ordered_release(). */
	return smp_load_acquire(&ring->runner) || READ_ONCE(ring->ordered.head) != head;
}

static bool has_calls(struct memsc_ring *ring)
{
	lockdep_assert_held(&ring->lock);

	return ring->nr_jobs || ordered_in_flight(ring) || memsc_unordered_waits(ring);
}

/*
 * Parts a ring from @pool behind its owner's back, if it is cold and has no calls. Otherwise, with
 * @insist, the owner is made to enter. The caller holds the process's @attaching.
 */
static void shed(struct memsc_ring *ring, struct memsc_pool *pool, bool insist)
{
	bool unused = false;

	spin_lock_irq(&ring->lock);
	if (ring->pool == pool) {
		bool was_misfit = ring->misfit;

		WRITE_ONCE(ring->misfit, true);
		publish_needs(ring);
		/* Pairs with memsc_entry_post(): this sees the entry, or the owner sees the need. */
		smp_mb();
		unused = !ring->polled && !has_calls(ring);
		if (!unused) {
			WRITE_ONCE(ring->misfit, was_misfit || insist);
			publish_needs(ring);
		}
	}
	/* In one step, or an owner that enters in between could leave its call to this pool. */
	if (unused)
		move_and_unlock(ring, NULL, 0);
	else
		spin_unlock_irq(&ring->lock);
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
		bool insist = must_give_way(ring, 0);

		/* An owner that is attaching looks at the limits itself. */
		if ((insist || (idle && !keeps_idle_workers(ring))) &&
		    mutex_trylock(&pool->process->attaching)) {
			shed(ring, pool, insist);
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
	busy = has_calls(ring);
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
