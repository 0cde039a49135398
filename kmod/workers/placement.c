// SPDX-License-Identifier: GPL-2.0
#include "placement.h"

#include "core/cores.h"
#include "core/process.h"
#include "core/settings.h"
#include "main_loop.h"
#include "pool/attach.h"
#include "pool/spawn.h"
#include "retire.h"
#include "scanner.h"
#include "stream/ordered.h"
#include "watchdog.h"

/* For find_pool(). */
#define ANY_CORE (-2)
/* A poller and a spare. */
#define FIRST_WORKERS 2

static bool fits(struct memsc_pool *pool)
{
	struct task_struct *worker = memsc_pool_get_worker(pool);
	bool same = memsc_pool_is_for(pool, current_cred()) && memsc_context_matches(worker);

	put_task_struct(worker);
	return same;
}

/* An open pool, other than the ring's own, that has room and fits the caller. It is left in use. */
static struct memsc_pool *find_pool(struct memsc_kring *ring, int cpu)
{
	struct memsc_process *process = ring->process;

	for (int index = 0; index < MEMSC_BOARDS; index++) {
		struct memsc_pool *pool;

		spin_lock(&process->lock);
		pool = process->pools[index];
		if (pool && (pool == READ_ONCE(ring->pool) || READ_ONCE(pool->misplaced) ||
			     pool->generation != memsc_cores_generation() ||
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

/* A new pool, whose first worker has the calling thread's context. It is left in use. */
static struct memsc_pool *start_pool(struct memsc_process *process, int cpu,
				     const struct cpumask *cpus, u64 generation)
{
	struct memsc_pool *pool = memsc_pool_create(process, cpu, cpus, generation);
	bool started;

	if (!pool)
		return NULL;
	pool->worker_main = memsc_worker_main;
	started = memsc_worker_spawn(pool, cpu);
	if (started)
		memsc_watchdog_start(pool);
	else /* Others may have a reference, and so keep it where find_pool() looks. */
		memsc_pool_unuse(pool);
	memsc_pool_put(pool);
	return started ? pool : NULL;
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

/* Updates @spins and @gap_us in the control page, for the caller's CPU. Returns core_to_spare(). */
static bool advise_owner(struct memsc_kring *ring, struct memsc_pool *pool)
{
	bool spare = core_to_spare(pool, pool->cpu, pool->cpus);
	bool shares = pool->cpu == MEMSC_NO_CORE ? !spare : pool->cpu == raw_smp_processor_id();
	unsigned int spins = shares ? 0 : memsc_cores_spins();
	unsigned int gap_us = READ_ONCE(ring->full_polling) ? 0 : READ_ONCE(memsc_gap_us);

	WRITE_ONCE(ring->shares_core, shares);
	if (READ_ONCE(ring->control->gap_us) != gap_us)
		WRITE_ONCE(ring->control->gap_us, gap_us);
	if (READ_ONCE(ring->control->spins) != spins)
		WRITE_ONCE(ring->control->spins, spins);
	return spare;
}

static enum memsc_bounce attach(struct memsc_kring *ring, bool if_spare, struct cpumask *cpus)
{
	u64 generation = memsc_cores_generation();
	int bit, cpu = memsc_cores_choose(memsc_ring_owner(ring), cpus);
	struct memsc_pool *pool = find_pool(ring, cpu);
	enum memsc_bounce reason = memsc_ring_near_limit(ring, FIRST_WORKERS);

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
		pool = start_pool(ring->process, cpu, cpus, generation);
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
	memsc_attach_to(ring, pool, bit);
	advise_owner(ring, pool);
	/* Even with nothing posted: a watched ring needs the scanner, which a poller starts. */
	memsc_pool_wake(pool);
	reason = 0;
out:
	if (pool)
		memsc_pool_unuse(pool);
	return reason;
}

/* One thread of a process at a time, so that they share a new pool. */
static enum memsc_bounce attach_in_turn(struct memsc_kring *ring, bool if_spare)
{
	enum memsc_bounce reason = MEMSC_BOUNCE_NO_WORKER;
	struct memsc_pool *pool;
	cpumask_var_t cpus;

	if (!alloc_cpumask_var(&cpus, GFP_KERNEL))
		return reason;
	if (!mutex_lock_killable(&ring->process->attaching)) {
		/* Another thread may have attached a shared ring meanwhile. */
		pool = memsc_ring_get_pool(ring);
		reason = pool ? 0 : attach(ring, if_spare, cpus);
		mutex_unlock(&ring->process->attaching);
		if (pool)
			memsc_pool_put(pool);
	}
	free_cpumask_var(cpus);
	return reason;
}

/*
 * Finds or starts workers that fit the owner, unless the ring has them. Returns 0, or why it has
 * not. With @if_spare, only workers that can run beside the caller will do.
 */
enum memsc_bounce memsc_place_ring(struct memsc_kring *ring, bool if_spare)
{
	struct memsc_pool *pool;

	memsc_follow_owner(ring);
	pool = memsc_ring_get_pool(ring);
	if (pool) {
		bool spare = advise_owner(ring, pool);

		memsc_pool_put(pool);
		return if_spare && !spare ? MEMSC_BOUNCE_CROWDED : 0;
	}
	/* New workers inherit the context of the thread that starts them. */
	if (!memsc_ring_is_own(ring) && !memsc_context_matches(memsc_ring_owner(ring)))
		return MEMSC_BOUNCE_CONTEXT;
	return memsc_context_barred(current) ?: attach_in_turn(ring, if_spare);
}
