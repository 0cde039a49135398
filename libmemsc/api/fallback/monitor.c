// SPDX-License-Identifier: MIT
#include "monitor.h"

#include <poll.h>

#include "clock.h"
#include "spin.h"
#include "thread.h"

/* How long the owner may stay away before the monitor steps in. */
#define TICK_NS MEMSC_MILLISECOND
#define IDLE_NS MEMSC_SECOND
#define POLL_NS (100 * MEMSC_MICROSECOND)
/* For struct memsc_control's @spins: about as long as waking the monitor takes. */
#define OWNER_SPINS 2048
/* Jobs between two polls of the files and the deadlines. */
#define BUDGET 256
/* Replaced ones that have had no CPU to exit on count against the limits on threads. */
#define MOST_MONITORS 6

static bool is_current(const struct memsc_fallback *server)
{
	return server->monitor.exists && pthread_equal(server->monitor.thread, pthread_self());
}

/* False if it has slept for all of @length, which may be MEMSC_NEVER. */
static bool sleep_for(struct memsc_fallback *server, __u64 length, bool watches)
{
	struct pollfd files[] = { { server->events.wakeup, POLLIN, 0 },
				  { server->events.epoll, POLLIN, 0 } };
	struct fallback_monitor *monitor = &server->monitor;
	struct timespec timeout = memsc_timespec(length);
	__u64 wakeups;
	long result;

	monitor->sleeps = true;
	monitor->sleeps_for_ever = length == MEMSC_NEVER;
	pthread_mutex_unlock(&server->ring.lock);
	result =
		memsc_trap(__NR_ppoll, files, 1 + watches, length == MEMSC_NEVER ? NULL : &timeout);
	pthread_mutex_lock(&server->ring.lock);
	if (!monitor->sleeps)
		result = memsc_trap(__NR_read, files[0].fd, &wakeups, sizeof(wakeups));
	monitor->sleeps = monitor->sleeps_for_ever = false;
	return result;
}

/* False if there was nothing to do. */
static bool run_jobs(struct memsc_fallback *server)
{
	int count = 0;

	while (count < BUDGET && is_current(server) &&
	       memsc_server_run_next(server, RUN_BY_MONITOR))
		count++;
	return count;
}

/* Spins for a moment. False, and the owner must ring from now on, when it is time to sleep. */
static bool poll_streams(struct memsc_fallback *server, __u64 *until)
{
	/* On the owner's core, either side's spinning would only keep the other from running. */
	unsigned int spins = memsc_current_cpu() == server->owner_cpu ? 0 : OWNER_SPINS;
	struct memsc_control *control = server->control;

	if (control->spins != spins)
		__atomic_store_n(&control->spins, spins, __ATOMIC_RELAXED);
	if (!spins || (*until && memsc_now() >= *until)) {
		/*
		 * The owner stores an entry's state and then loads the needs; this is the mirror
		 * image. On arm64 it is an STLR followed by an LDAR, which stay in order.
		 */
		__atomic_store_n(&control->needs, MEMSC_NEED_ENTER, __ATOMIC_SEQ_CST);
		return memsc_server_has_posts(server);
	}
	if (control->needs)
		__atomic_store_n(&control->needs, 0, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&server->ring.lock);
	if (!memsc_spin_until(memsc_server_has_posts(server), MEMSC_EAGER_SPINS / 4, 0) && !*until)
		*until = memsc_now() + POLL_NS;
	pthread_mutex_lock(&server->ring.lock);
	return true;
}

static void work(struct memsc_fallback *server)
{
	unsigned long owner_turns = server->owner_turns - 1;
	bool polls = server->monitor.polls, woken = false;
	__u64 poll_until = 0;

	while (is_current(server)) {
		/* Watching beside an owner that does would cost a context switch for each event. */
		if ((!server->monitor.at_once && owner_turns != server->owner_turns) ||
		    (woken && server->owner_sleeps)) {
			owner_turns = server->owner_turns;
			woken = false;
			sleep_for(server, TICK_NS, false);
			continue;
		}
		if ((server->nr_jobs || woken) && !server->owner_sleeps) {
			memsc_events_poll(&server->events, server->events.epoll);
			memsc_server_expire(server, RUN_BY_MONITOR);
		}
		woken = false;
		if (run_jobs(server)) {
			poll_until = 0;
		} else if (!polls || !poll_streams(server, &poll_until)) {
			woken = sleep_for(server, server->nr_jobs ? MEMSC_NEVER : IDLE_NS, true);
			if (!woken && !server->nr_jobs)
				return;
		}
	}
}

static void *monitor_main(void *argument)
{
	struct memsc_fallback *server = argument;
	struct fallback_monitor *monitor = &server->monitor;

	memsc_thread_begin("memsc-monitor");
	pthread_mutex_lock(&server->ring.lock);
	while (monitor->works && is_current(server))
		memsc_cond_wait(&server->thread_gone, &server->ring.lock);
	if (is_current(server)) {
		monitor->works = true;
		work(server);
		monitor->works = false;
	}
	if (is_current(server))
		__atomic_store_n(&monitor->exists, false, __ATOMIC_RELAXED);
	monitor->count--;
	pthread_cond_broadcast(&server->thread_gone);
	pthread_mutex_unlock(&server->ring.lock);
	return NULL;
}

void memsc_monitor_spawn(struct memsc_fallback *server)
{
	struct fallback_monitor *monitor = &server->monitor;
	struct fallback_job *job;
	pthread_t thread;

	if (monitor->count == MOST_MONITORS)
		while (monitor->count > 1)
			memsc_cond_wait(&server->thread_gone, &server->ring.lock);
	if (memsc_events_open(&server->events) ||
	    !memsc_thread_start(&thread, monitor_main, server))
		return;
	monitor->thread = thread;
	__atomic_store_n(&monitor->exists, true, __ATOMIC_RELAXED);
	monitor->count++;
	monitor->stale = false;
	monitor->started_at = server->serial;
	monitor->memory_rights = memsc_memory_rights();
	if (!monitor->polls)
		memsc_rights_record(&monitor->rights);
	memsc_server_wake_monitor(server);
	while ((job = job_of(server->for_owner.first)))
		job_move(job, &server->events.ready);
}

void memsc_monitor_stop(struct memsc_fallback *server)
{
	__atomic_store_n(&server->monitor.exists, false, __ATOMIC_RELAXED);
	memsc_server_wake_monitor(server);
	while (server->monitor.count)
		memsc_cond_wait(&server->thread_gone, &server->ring.lock);
}
