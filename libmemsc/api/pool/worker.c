// SPDX-License-Identifier: MIT
/* Workers. As long as there is work, one is awake; the others are blocked in calls, or idle. */
#include <errno.h>
#include <stdlib.h>

#include "state.h"
#include "thread.h"

#define POLL_NS 100000
#define IDLE_NS MEMSC_SECOND
/* For struct memsc_control's @spins: about as long as waking a worker takes. */
#define OWNER_SPINS 2048
#define PAUSES_PER_CLOCK 64

static bool has_work(const struct memsc_pool *pool)
{
	return !memsc_list_empty(&pool->queue) || memsc_stream_waits(pool, MEMSC_ORDERED) ||
	       (pool->mode == MEMSC_POOL_POLLS && memsc_stream_waits(pool, MEMSC_UNORDERED));
}

/* One more for the clean-up of a stopped chain, which must not wait for a blocked call to end. */
static unsigned int worker_limit(const struct memsc_pool *pool)
{
	struct memsc_link *first = pool->queue.next;

	return MEMSC_POOL_MAX_WORKERS +
	       (!memsc_list_empty(first) && memsc_container(first, struct memsc_job, link)->stop);
}

/* The streams take turns, so that neither starves the other. */
static struct memsc_job *next_job(struct memsc_pool *pool)
{
	struct memsc_link *queued = pool->queue.next;
	struct memsc_job *job = NULL;

	if (!memsc_list_empty(queued)) {
		memsc_list_remove(queued);
		return memsc_container(queued, struct memsc_job, link);
	}
	if (pool->mode != MEMSC_POOL_POLLS)
		return memsc_stream_take(pool, MEMSC_ORDERED);
	for (int i = 0; !job && i < MEMSC_STREAMS; i++) {
		job = memsc_stream_take(pool, pool->unordered_first);
		pool->unordered_first = !pool->unordered_first;
	}
	return job;
}

static void count_awake(struct memsc_pool *pool)
{
	if (pool->awake++)
		return;
	if (pool->mode == MEMSC_POOL_POLLS)
		__atomic_store_n(&pool->control->needs, 0, __ATOMIC_RELAXED);
	memsc_pool_monitor_wake_by(pool, memsc_now() + 2 * MEMSC_TICK_NS);
}

void memsc_worker_stalls(struct memsc_worker *worker, bool may_spawn)
{
	if (worker->stalled)
		return;
	worker->stalled = true;
	worker->pool->awake--;
	memsc_pool_staff(worker->pool, may_spawn);
}

/* The signal may come just before the call starts, so the monitor repeats this at each tick. */
void memsc_worker_interrupt(struct memsc_worker *worker)
{
	if (!worker->shielded) {
		worker->interrupted = true;
		memsc_thread_interrupt(worker->tid);
	}
	memsc_pool_monitor_wake_by(worker->pool, memsc_now() + 2 * MEMSC_TICK_NS);
}

/* Signals are sent under the lock, so one trap takes them all, and none hits a later call. */
static void absorb_interrupts(struct memsc_worker *worker)
{
	if (worker->interrupted)
		memsc_trap(__NR_getpid);
	worker->interrupted = false;
}

void memsc_worker_shield(struct memsc_worker *worker, bool shielded)
{
	pthread_mutex_lock(&worker->pool->lock);
	worker->shielded = shielded;
	absorb_interrupts(worker);
	pthread_mutex_unlock(&worker->pool->lock);
}

static bool must_not_wait(const struct memsc_pool *pool, const struct memsc_job *job)
{
	return job->stop && !(pool->entries[job->at].flags & MEMSC_ENTRY_CLEANUP);
}

static void serve(struct memsc_worker *worker, struct memsc_job *job)
{
	struct memsc_pool *pool = worker->pool;
	struct memsc_need need;
	bool ended;

	worker->job = job;
	job->worker = worker;
	memsc_timer_add(pool, job);
	for (;;) {
		pthread_mutex_unlock(&pool->lock);
		ended = memsc_job_run(pool, job, worker, &need);
		pthread_mutex_lock(&pool->lock);
		if (ended || (!must_not_wait(pool, job) && memsc_pool_park(pool, job, &need)))
			break;
		job->may_park = false;
	}
	if (ended)
		memsc_job_finish(pool, job);
	job->worker = NULL;
	worker->job = NULL;
	worker->shielded = false;
	absorb_interrupts(worker);
	if (worker->stalled)
		count_awake(pool);
	worker->stalled = false;
}

static bool posted(const struct memsc_entry *entry)
{
	return __atomic_load_n(&entry->state, __ATOMIC_RELAXED) == MEMSC_POSTED;
}

/* True if there may be work. */
static bool poll_streams(struct memsc_pool *pool)
{
	const struct memsc_entry *unordered = &pool->entries[pool->head[MEMSC_UNORDERED]];
	const struct memsc_entry *ordered =
		pool->ordered_busy ? unordered : &pool->entries[pool->head[MEMSC_ORDERED]];
	unsigned int changes = pool->changes;
	__u64 until = 0;
	bool found = false;

	pthread_mutex_unlock(&pool->lock);
	for (unsigned int round = 0;; round++) {
		found = posted(ordered) || posted(unordered) ||
			__atomic_load_n(&pool->changes, __ATOMIC_RELAXED) != changes;
		if (found)
			break;
		if (round < MEMSC_EAGER_SPINS)
			continue;
		memsc_pause();
		if (round % PAUSES_PER_CLOCK)
			continue;
		if (!until)
			until = memsc_now() + POLL_NS;
		else if (memsc_now() >= until)
			break;
	}
	pthread_mutex_lock(&pool->lock);
	return found;
}

/* On the owner's core, either side's spinning would only keep the other from running. */
static bool may_poll(struct memsc_pool *pool)
{
	unsigned int spins;

	if (pool->mode != MEMSC_POOL_POLLS || pool->awake > 1)
		return false;
	spins = memsc_current_cpu() == pool->owner_cpu ? 0 : OWNER_SPINS;
	if (pool->control->spins != spins)
		__atomic_store_n(&pool->control->spins, spins, __ATOMIC_RELAXED);
	return spins;
}

/* False if the worker has not been needed for a while. It is then no longer counted as awake. */
static bool rest(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;
	__u64 deadline = memsc_now() + IDLE_NS;

	memsc_list_insert(&worker->idle_link, &pool->idle);
	pool->awake--;
	memsc_pool_staff(pool, false);
	while (!memsc_list_empty(&worker->idle_link) &&
	       memsc_cond_wait(&worker->wakeup, &pool->lock, deadline))
		;
	return memsc_list_empty(&worker->idle_link);
}

static void work(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;

	while (worker->generation == pool->generation && pool->nr_workers <= worker_limit(pool)) {
		struct memsc_job *job = next_job(pool);

		if (job)
			serve(worker, job);
		else if (may_poll(pool) && poll_streams(pool))
			continue;
		else if (worker->generation == pool->generation && !rest(worker))
			return;
	}
	pool->awake--;
}

static void *worker_main(void *argument)
{
	struct memsc_worker *worker = argument;
	struct memsc_pool *pool = worker->pool;
	int tid = memsc_thread_begin("memsc-helper");

	pthread_mutex_lock(&pool->lock);
	worker->tid = tid;
	work(worker);
	memsc_list_remove(&worker->idle_link);
	memsc_list_remove(&worker->link);
	pool->nr_workers--;
	memsc_pool_staff(pool, false);
	pthread_cond_destroy(&worker->wakeup);
	free(worker);
	if (!pool->nr_workers)
		memsc_pool_monitor_wake_by(pool, 0);
	pthread_cond_signal(&pool->thread_gone);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static bool spawn(struct memsc_pool *pool)
{
	int saved_errno = errno;
	struct memsc_worker *worker = calloc(1, sizeof(*worker));

	errno = saved_errno;
	if (!worker)
		return false;
	worker->pool = pool;
	worker->generation = pool->generation;
	memsc_list_init(&worker->idle_link);
	memsc_cond_init(&worker->wakeup);
	if (!memsc_pool_monitor_start(pool) || !memsc_thread_start(worker_main, worker)) {
		pthread_cond_destroy(&worker->wakeup);
		free(worker);
		return false;
	}
	memsc_list_insert(&worker->link, &pool->workers);
	pool->nr_workers++;
	count_awake(pool);
	return true;
}

/* The most recent first, so that the others reach their idle limit. */
static void wake_idle(struct memsc_pool *pool)
{
	struct memsc_worker *worker =
		memsc_container(pool->idle.next, struct memsc_worker, idle_link);

	memsc_list_remove(&worker->idle_link);
	count_awake(pool);
	pthread_cond_signal(&worker->wakeup);
}

/* Every worker is blocked. The calls have to wait, but their deadlines must not. */
static void queue_unordered(struct memsc_pool *pool)
{
	struct memsc_job *job;

	while (pool->mode == MEMSC_POOL_POLLS && (job = memsc_stream_take(pool, MEMSC_UNORDERED))) {
		memsc_job_enqueue(pool, job);
		memsc_timer_add(pool, job);
	}
}

static void spawn_later(struct memsc_pool *pool)
{
	pool->spawn_failed = true;
	memsc_pool_monitor_wake_by(pool, memsc_now() + 2 * MEMSC_TICK_NS);
	if (pool->nr_workers)
		queue_unordered(pool);
}

/*
 * Gets a worker going if there is work and none is awake. A worker may have an outdated context,
 * so it leaves spawning to the monitor. False if there is work and no worker at all.
 */
bool memsc_pool_staff(struct memsc_pool *pool, bool may_spawn)
{
	pool->spawn_failed = false;
	if (pool->awake || pool->closing)
		return true;
	/*
	 * memsc_entry_post() stores the state and then loads the needs; this is the mirror image.
	 * On arm64 each side is an STLR followed by an LDAR, which stay in order.
	 */
	if (pool->mode == MEMSC_POOL_POLLS)
		__atomic_store_n(&pool->control->needs, MEMSC_NEED_ENTER, __ATOMIC_SEQ_CST);
	if (!has_work(pool))
		return true;
	if (!memsc_list_empty(&pool->idle))
		wake_idle(pool);
	else if (pool->nr_workers >= worker_limit(pool))
		queue_unordered(pool);
	else if (!may_spawn)
		memsc_pool_monitor_wake_by(pool, 0);
	else if (!spawn(pool))
		spawn_later(pool);
	return pool->nr_workers;
}

/* Each of the present workers exits as soon as it has no job. */
void memsc_workers_dismiss(struct memsc_pool *pool)
{
	pool->generation++;
	while (!memsc_list_empty(&pool->idle))
		wake_idle(pool);
}
