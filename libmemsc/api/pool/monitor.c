// SPDX-License-Identifier: MIT
/* The monitor: does for a pool what the scheduler, poll queues and timers do for the module. */
#include <poll.h>

#include "state.h"
#include "thread.h"

/* Up to this many workers, a long call is relieved without asking whether it has blocked. */
#define FEW_WORKERS 3

void memsc_pool_monitor_wake_by(struct memsc_pool *pool, __u64 when)
{
	const __u64 one = 1;

	if (!pool->has_monitor || pool->monitor_due <= when)
		return;
	pool->monitor_due = 0;
	if (pool->epoll >= 0)
		memsc_trap(__NR_write, pool->epoll_wakeup, &one, sizeof(one));
	else
		pthread_cond_signal(&pool->monitor_wakeup);
}

static bool has_blocked(struct memsc_worker *worker)
{
	unsigned long calls = __atomic_load_n(&worker->calls, __ATOMIC_RELAXED);
	bool same_call = calls % 2 && calls == worker->calls_seen;

	worker->calls_seen = calls;
	/* On a crowded machine it may only be waiting for a CPU, and so would one more worker. */
	return same_call && !worker->stalled &&
	       (worker->pool->nr_workers < FEW_WORKERS || memsc_thread_is_blocked(worker->tid));
}

/* Looks after the workers if a tick is @due. Returns whether any needs further ticks. */
static bool inspect_workers(struct memsc_pool *pool, bool due)
{
	bool stopping = false;

	for (struct memsc_link *link = pool->workers.next; link != &pool->workers;
	     link = link->next) {
		struct memsc_worker *worker = memsc_container(link, struct memsc_worker, link);

		if (due && has_blocked(worker))
			memsc_worker_stalls(worker, true);
		if (!worker->job || !worker->job->stop)
			continue;
		stopping = true;
		if (due)
			memsc_worker_interrupt(worker);
	}
	return stopping || pool->awake || pool->spawn_failed;
}

static void expire(struct memsc_pool *pool, __u64 now)
{
	struct memsc_job *job;

	while ((job = memsc_timer_first(pool)) && job->deadline <= now)
		memsc_job_stop(pool, job, MEMSC_STOP_DEADLINE);
}

static __u64 next_deadline(struct memsc_pool *pool)
{
	const struct memsc_job *job = memsc_timer_first(pool);

	return job ? job->deadline : MEMSC_NEVER;
}

static void sleep_until(struct memsc_pool *pool, __u64 when)
{
	struct pollfd event = { .fd = pool->epoll, .events = POLLIN };
	struct timespec left;
	long ready;

	pool->monitor_due = when;
	if (event.fd < 0) {
		memsc_cond_wait(&pool->monitor_wakeup, &pool->lock, when);
		pool->monitor_due = 0;
		return;
	}
	pthread_mutex_unlock(&pool->lock);
	ready = memsc_trap(__NR_ppoll, &event, 1, memsc_time_left(when, &left), NULL);
	pthread_mutex_lock(&pool->lock);
	pool->monitor_due = 0;
	if (ready > 0)
		memsc_parked_wake(pool);
}

static void *monitor_main(void *argument)
{
	struct memsc_pool *pool = argument;
	__u64 tick = 0;

	memsc_thread_begin("memsc-monitor");
	pthread_mutex_lock(&pool->lock);
	while (!pool->dismiss_monitor) {
		__u64 now = memsc_now(), deadline;
		bool ticks;

		expire(pool, now);
		memsc_pool_staff(pool, true);
		ticks = inspect_workers(pool, now >= tick);
		/* Only now, since both of those may have queued calls with deadlines. */
		deadline = next_deadline(pool);
		if (now >= tick)
			tick = now + MEMSC_TICK_NS;
		if (!ticks && !pool->nr_workers && !pool->nr_watches) {
			memsc_parking_close(pool);
			break;
		}
		sleep_until(pool, ticks && tick < deadline ? tick : deadline);
	}
	pool->has_monitor = false;
	pthread_cond_signal(&pool->thread_gone);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

bool memsc_pool_monitor_start(struct memsc_pool *pool)
{
	if (!pool->has_monitor) {
		pool->monitor_due = 0;
		pool->has_monitor = memsc_thread_start(monitor_main, pool);
	}
	return pool->has_monitor;
}

void memsc_pool_monitor_dismiss(struct memsc_pool *pool)
{
	pool->dismiss_monitor = true;
	memsc_pool_monitor_wake_by(pool, 0);
	while (pool->has_monitor)
		memsc_cond_wait(&pool->thread_gone, &pool->lock, MEMSC_NEVER);
	pool->dismiss_monitor = false;
}
