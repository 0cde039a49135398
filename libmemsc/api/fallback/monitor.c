// SPDX-License-Identifier: MIT
/*
 * The monitor: the thread that goes on with waiting jobs while the owner does not. In
 * MEMSC_FALLBACK_THREAD it also polls the streams. It exits when the pool has been empty for a while.
 */
#include <poll.h>

#include "state.h"
#include "thread.h"

/* How long the owner may stay away before the monitor steps in. */
#define TICK_NS 1000000
#define IDLE_NS MEMSC_SECOND
#define POLL_NS 100000
/* For struct memsc_control's @spins: about as long as waking the monitor takes. */
#define OWNER_SPINS 2048
/* Jobs between two looks at the files and the deadlines. */
#define BUDGET 256
/* Replaced ones that have had no CPU to exit on count against the limits on threads. */
#define MOST_MONITORS 6

static bool is_current(const struct memsc_fallback *pool)
{
	return pool->has_monitor && pthread_equal(pool->monitor, pthread_self());
}

void memsc_fallback_monitor_wake(struct memsc_fallback *pool)
{
	const __u64 one = 1;

	if (pool->monitor_sleeps)
		memsc_trap(__NR_write, pool->monitor_wakeup, &one, sizeof(one));
	pool->monitor_sleeps = pool->monitor_sleeps_for_ever = false;
}

/* False if it has slept for all of @length, which may be MEMSC_NEVER. */
static bool sleep_for(struct memsc_fallback *pool, __u64 length, bool watches)
{
	struct pollfd files[] = { { pool->monitor_wakeup, POLLIN, 0 }, { pool->epoll, POLLIN, 0 } };
	struct timespec timeout = memsc_timespec(length);
	__u64 wakeups;
	long result;

	pool->monitor_sleeps = true;
	pool->monitor_sleeps_for_ever = length == MEMSC_NEVER;
	pthread_mutex_unlock(&pool->lock);
	result =
		memsc_trap(__NR_ppoll, files, 1 + watches, length == MEMSC_NEVER ? NULL : &timeout);
	pthread_mutex_lock(&pool->lock);
	if (!pool->monitor_sleeps)
		result = memsc_trap(__NR_read, pool->monitor_wakeup, &wakeups, sizeof(wakeups));
	pool->monitor_sleeps = pool->monitor_sleeps_for_ever = false;
	return result;
}

/* False if there was nothing to do. */
static bool serve(struct memsc_fallback *pool)
{
	int count = 0;

	while (count < BUDGET && is_current(pool) && memsc_fallback_serve_next(pool, MEMSC_MONITOR))
		count++;
	return count;
}

static bool posted(const struct memsc_entry *entry)
{
	return __atomic_load_n(&entry->state, __ATOMIC_RELAXED) == MEMSC_POSTED;
}

/* Spins for a moment. False, and the owner must ring from now on, when it is time to sleep. */
static bool poll_streams(struct memsc_fallback *pool, __u64 *until)
{
	const struct memsc_entry *unordered = &pool->entries[pool->head[MEMSC_UNORDERED]];
	const struct memsc_entry *ordered =
		pool->ordered_busy ? unordered : &pool->entries[pool->head[MEMSC_ORDERED]];
	/* On the owner's core, either side's spinning would only keep the other from running. */
	unsigned int spins = memsc_current_cpu() == pool->owner_cpu ? 0 : OWNER_SPINS;
	unsigned int left = MEMSC_EAGER_SPINS;

	if (pool->control->spins != spins)
		__atomic_store_n(&pool->control->spins, spins, __ATOMIC_RELAXED);
	if (!spins || (*until && memsc_now() >= *until)) {
		/*
		 * memsc_entry_post() stores the state and then loads the needs; this is the mirror
		 * image. On arm64 each side is an STLR followed by an LDAR, which stay in order.
		 */
		__atomic_store_n(&pool->control->needs, MEMSC_NEED_ENTER, __ATOMIC_SEQ_CST);
		return memsc_stream_waits(pool, MEMSC_ORDERED) ||
		       memsc_stream_waits(pool, MEMSC_UNORDERED);
	}
	if (pool->control->needs)
		__atomic_store_n(&pool->control->needs, 0, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&pool->lock);
	while (left && !posted(ordered) && !posted(unordered))
		left--;
	if (!left && !*until)
		*until = memsc_now() + POLL_NS;
	pthread_mutex_lock(&pool->lock);
	return true;
}

static void work(struct memsc_fallback *pool)
{
	unsigned long owner_polls = pool->owner_polls - 1;
	bool woken = false;
	__u64 poll_until = 0;

	while (is_current(pool)) {
		/* Watching beside an owner that does would cost a context switch for each event. */
		if (!pool->monitor_at_once && owner_polls != pool->owner_polls) {
			owner_polls = pool->owner_polls;
			sleep_for(pool, TICK_NS, false);
			continue;
		}
		if (pool->nr_jobs || woken)
			memsc_fallback_look(pool, MEMSC_MONITOR);
		woken = false;
		if (serve(pool)) {
			poll_until = 0;
		} else if (pool->mode != MEMSC_FALLBACK_THREAD ||
			   !poll_streams(pool, &poll_until)) {
			woken = sleep_for(pool, pool->nr_jobs ? MEMSC_NEVER : IDLE_NS, true);
			if (!woken && !pool->nr_jobs && !memsc_stream_waits(pool, MEMSC_ORDERED))
				return;
		}
	}
}

static void *monitor_main(void *argument)
{
	struct memsc_fallback *pool = argument;

	memsc_thread_begin("memsc-monitor");
	pthread_mutex_lock(&pool->lock);
	while (pool->monitor_works && is_current(pool))
		memsc_cond_wait(&pool->thread_gone, &pool->lock);
	if (is_current(pool)) {
		pool->monitor_works = true;
		work(pool);
		pool->monitor_works = false;
	}
	if (is_current(pool))
		__atomic_store_n(&pool->has_monitor, false, __ATOMIC_RELAXED);
	pool->nr_monitors--;
	pthread_cond_broadcast(&pool->thread_gone);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

/* Replaces any that there is. Only the owner may call this: the thread takes after its creator. */
bool memsc_fallback_monitor_start(struct memsc_fallback *pool)
{
	struct memsc_job *job;
	pthread_t thread;

	if (pool->nr_monitors == MOST_MONITORS)
		while (pool->nr_monitors > 1)
			memsc_cond_wait(&pool->thread_gone, &pool->lock);
	if (memsc_parking_open(pool) || !memsc_thread_start(&thread, monitor_main, pool))
		return false;
	pool->monitor = thread;
	__atomic_store_n(&pool->has_monitor, true, __ATOMIC_RELAXED);
	pool->nr_monitors++;
	pool->monitors++;
	pool->monitor_keys = memsc_thread_keys();
	memsc_fallback_monitor_wake(pool);
	memsc_stream_show_all(pool);
	while ((job = memsc_job_first(&pool->for_owner)))
		memsc_job_move(job, &pool->ready);
	return true;
}

void memsc_fallback_monitor_dismiss(struct memsc_fallback *pool)
{
	__atomic_store_n(&pool->has_monitor, false, __ATOMIC_RELAXED);
	memsc_fallback_monitor_wake(pool);
	while (pool->nr_monitors)
		memsc_cond_wait(&pool->thread_gone, &pool->lock);
}
