/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pool: workers of one process that share a context and a dedicated core.
 *
 * At most one of them is the poller, which watches the rings and runs their calls. If it blocks in
 * a call it stops being the poller, and a spare takes its place.
 */
#ifndef MEMSC_POOL_H
#define MEMSC_POOL_H

#include <linux/cpumask.h>
#include <linux/cred.h>
#include <linux/xarray.h>

#include "window.h"
#include "worker.h"

#define MEMSC_HOT_RINGS 32
#define MEMSC_WATCHDOG_JIFFIES (HZ / 10)

struct memsc_hot_ring {
	struct memsc_kring *ring; /* with a reference */
	u64 active_at; /* 0 if since the clock was last read */
};

/* Passes from one poller to the next. */
struct memsc_hot_set {
	unsigned int count;
	bool backlog; /* @announced may have bits */
	struct memsc_hot_ring rings[MEMSC_HOT_RINGS];
	DECLARE_BITMAP(announced, MEMSC_BOARD_RINGS); /* taken off the board, but not yet hot */
	unsigned int next_announced;
	unsigned int resume_at; /* in @rings, after a round was cut short */
	u64 quiet_since; /* or 0; so that a poller that is often preempted still runs out of time */
	u64 followed_at; /* when the owners of @rings were last looked at */
	struct memsc_window window;
};

struct memsc_watchdog {
	struct delayed_work work;
	bool slow; /* the next check is a second away; guarded by the pool's lock */
	unsigned long active_at; /* when a worker was last seen to have run, in jiffies */
	u64 charged_ns; /* of the pool's @scanned_ns */
};

struct memsc_pool {
	/* Set under @lock. The poller itself may clear it without. */
	struct memsc_worker *poller;
	struct memsc_board *board; /* shared with the process */
	struct memsc_hot_set hot; /* belongs to @poller */

	struct memsc_job_queue ready ____cacheline_aligned;

	spinlock_t lock ____cacheline_aligned; /* guards this group; taken from interrupts */
	struct list_head workers;
	struct list_head spares; /* asleep, most recently used first */
	struct list_head idle_runners;
	cpumask_var_t runner_cpus; /* @cpu, and those that have a runner */
	unsigned int nr_workers;
	unsigned int nr_spares;
	unsigned int nr_rings;
	unsigned int nr_watched;
	unsigned int recalls; /* threads that wait for a runner to become a spare */
	bool asleep; /* a copy of the board's doorbell that the process cannot change */
	bool may_have_jobs; /* never cleared, since jobs stay when their ring leaves */
	bool closing; /* @users has reached zero, and the workers are to exit */

	bool misplaced; /* a worker has been moved off its core */
	atomic_t nr_full_polling; /* rings that want all of poll_us and scan_us */
	atomic_t users; /* rings and jobs; the last worker stays until there are none */
	refcount_t refs; /* workers and the scanner */
	struct xarray rings; /* by their bit on @board */
	struct memsc_process *process;
	unsigned int index; /* of @board */
	int cpu; /* or MEMSC_NO_CORE */
	cpumask_var_t cpus; /* that its workers may use */
	kuid_t uid, suid; /* of its creator; whoever has one of them may kill its workers */
	u64 generation; /* of the dedicated cores, when @cpu and @cpus were chosen */
	unsigned int nr_cores; /* dedicated ones in @cpus; all but @cpu are for runners */
	int (*worker_main)(void *worker); /* the thread function of its workers */
	struct memsc_watchdog watchdog;

	/* Guarded by the scanner's lock. */
	struct list_head scanner_node;
	u64 watched_since;
	u64 scanned_ns; /* its share of the scanner's time */
};

struct memsc_pool *memsc_pool_create(struct memsc_process *process, int cpu,
				     const struct cpumask *cpus, u64 generation);
struct memsc_pool *memsc_pool_get_at(struct memsc_process *process, unsigned int index);
void memsc_pool_put(struct memsc_pool *pool);
void memsc_pool_unuse_many(struct memsc_pool *pool, unsigned int users);
int memsc_pool_add_ring(struct memsc_pool *pool, struct memsc_kring *ring);
void memsc_pool_remove_ring(struct memsc_pool *pool, struct memsc_kring *ring, unsigned int bit);
struct task_struct *memsc_pool_get_worker(struct memsc_pool *pool);
bool memsc_pool_is_running(struct memsc_pool *pool);

void memsc_pool_arm_watchdog(struct memsc_pool *pool, unsigned long delay);
void memsc_worker_list_idle(struct memsc_worker *worker);
void memsc_worker_unlist_idle(struct memsc_worker *worker);
void memsc_pool_set_poller(struct memsc_pool *pool, struct memsc_worker *worker);
void memsc_pool_wake(struct memsc_pool *pool);
void memsc_pool_announce(struct memsc_pool *pool, unsigned int bit);
void memsc_pool_raise_doorbell(struct memsc_pool *pool);
void memsc_pool_wake_for_jobs(struct memsc_pool *pool);

static inline void memsc_pool_get(struct memsc_pool *pool)
{
	refcount_inc(&pool->refs);
}

static inline bool memsc_pool_try_use(struct memsc_pool *pool)
{
	return atomic_inc_not_zero(&pool->users);
}

static inline void memsc_pool_unuse(struct memsc_pool *pool)
{
	memsc_pool_unuse_many(pool, 1);
}

static inline bool memsc_pool_is_for(const struct memsc_pool *pool, const struct cred *cred)
{
	return uid_eq(pool->uid, cred->uid) && uid_eq(pool->suid, cred->suid);
}

/* With a single ordered stream, nothing else can be waiting while its call blocks. */
static inline bool memsc_pool_wants_spare(struct memsc_pool *pool)
{
	return (READ_ONCE(pool->nr_rings) > 1) | READ_ONCE(pool->may_have_jobs);
}

static inline bool memsc_worker_is_poller(struct memsc_worker *worker)
{
	/* Pairs with memsc_pool_set_poller(). */
	return smp_load_acquire(&worker->pool->poller) == worker;
}

static inline bool memsc_worker_is_runner(const struct memsc_worker *worker)
{
	return worker->cpu != worker->pool->cpu;
}

#endif
