// SPDX-License-Identifier: MIT
#include "server.h"

#include <errno.h>

#include "clock.h"
#include "divert.h"
#include "gather.h"
#include "thread.h"

/* Between two tries at starting a helper, or at interrupting one. */
#define RETRY_NS (10 * MEMSC_MILLISECOND)

static void signal_eventfd(int fd)
{
	const __u64 one = 1;

	memsc_trap(__NR_write, fd, &one, sizeof(one));
}

void memsc_server_wake_monitor(struct memsc_fallback *server)
{
	if (server->monitor.sleeps)
		signal_eventfd(server->events.wakeup);
	server->monitor.sleeps = server->monitor.sleeps_for_ever = false;
}

static void notify(struct memsc_fallback *server)
{
	/* Both sides exchange this word, so the owner is either signalled or sees the entry. */
	if (server->eventfd >= 0 &&
	    __atomic_exchange_n(&server->control->notify, 0, __ATOMIC_SEQ_CST))
		signal_eventfd(server->eventfd);
}

static void call_owner(struct memsc_fallback *server)
{
	__atomic_store_n(&server->owner_needed, true, __ATOMIC_SEQ_CST);
	if (server->owner_sleeps)
		memsc_events_alarm_by(&server->events, 1);
	notify(server);
}

/* Sequentially consistent for the sake of poll_streams() in monitor.c. */
static bool is_posted(const struct memsc_fallback *server, enum memsc_stream_id stream)
{
	unsigned int head = __atomic_load_n(&server->head[stream], __ATOMIC_RELAXED);

	return __atomic_load_n(&server->ring.entries[head].state, __ATOMIC_SEQ_CST) == MEMSC_POSTED;
}

bool memsc_server_has_posts(const struct memsc_fallback *server)
{
	return is_posted(server, MEMSC_ORDERED) || is_posted(server, MEMSC_UNORDERED);
}

struct fallback_job *memsc_server_begin_job(struct memsc_fallback *server, int slot, bool ordered,
					    __u64 deadline)
{
	struct fallback_job *job = &server->jobs[slot];

	*job = (struct fallback_job){
		.ring = &server->ring,
		.deadline = deadline,
		.serial = ++server->serial,
		.taken = true,
		.ordered = ordered,
		.slot = slot,
		.at = slot,
	};
	server->nr_jobs++;
	job_move(job, ordered && server->ordered_busy ? &server->ordered : &server->events.ready);
	server->ordered_busy |= ordered;
	return job;
}

/* The slot of a call that has ended may by now hold an ordered one, which is taken first. */
static void follow(struct fallback_job *job, struct fallback_job *before)
{
	if (!before->taken || before->ordered)
		return;
	before->follower = job;
	job_move(job, NULL);
}

/* Makes a job of the call or chain at the stream's head, if there is one. */
static bool take(struct memsc_fallback *server, enum memsc_stream_id stream, enum job_runner runner)
{
	unsigned int slot = server->head[stream];
	const struct memsc_entry *entry = &server->ring.entries[slot];
	struct fallback_job *job;

	if (!is_posted(server, stream))
		return false;
	job = memsc_server_begin_job(server, (int)slot, stream == MEMSC_ORDERED,
				     entry->flags & MEMSC_ENTRY_DEADLINE ? entry->deadline :
									   MEMSC_NEVER);
	if (server->tried.begun && server->tried_slot == slot) {
		job->call = server->tried;
		server->tried.begun = false;
	}
	if (entry->flags & MEMSC_ENTRY_AFTER)
		follow(job, &server->jobs[entry->after]);
	/* It is left behind with the job that it follows. */
	if (!job->list && runner == RUN_BY_OWNER)
		memsc_server_leave_job(server, job);
	while (entry->flags & MEMSC_ENTRY_LINK)
		entry = &server->ring.entries[entry->next];
	__atomic_store_n(&server->head[stream], entry->next, __ATOMIC_RELAXED);
	return true;
}

/* Gives the entries of a job that has no step left back to the owner. */
static void finish(struct memsc_fallback *server, struct fallback_job *job, enum job_runner runner)
{
	unsigned int slot = job->slot, word = slot / 64;
	struct fallback_job *next = job_of(server->ordered.first);
	__u64 *counter = &server->trapped;

	if (server->monitor.polls && !job->ran_on_owner)
		counter = &server->control->served[job->ordered ? MEMSC_ORDERED : MEMSC_UNORDERED];
	__atomic_store_n(counter, *counter + job->ran, __ATOMIC_RELAXED);
	memsc_events_set_timer(&server->events, job, MEMSC_NEVER);
	job->taken = job->started = false;
	if (job->follower)
		job_move(job->follower, &server->events.ready);
	/* The monitor has to begin counting its idle time. */
	if (!--server->nr_jobs && server->monitor.sleeps_for_ever)
		memsc_server_wake_monitor(server);
	/* Pairs with memsc_entry_state(), for the results of all steps and the calls' buffers. */
	__atomic_store_n(&server->ring.entries[slot].state, job->first_state, __ATOMIC_RELEASE);
	if (!job->ordered) {
		__atomic_fetch_or(&server->done[word], 1ULL << (slot % 64), __ATOMIC_SEQ_CST);
		__atomic_fetch_or(&server->control->done_summary[word / 64], 1ULL << (word % 64),
				  __ATOMIC_SEQ_CST);
	} else if (next) {
		job_move(next, &server->events.ready);
	} else {
		server->ordered_busy = false;
	}
	if (runner == RUN_BY_OWNER || server->monitor.polls)
		notify(server);
	else
		call_owner(server);
}

/* Which of the owner's rights the monitor must share, to go on with a job. */
enum rights_needed {
	NEEDS_NONE,
	NEEDS_VISIBLE, /* those that memsc_rights_kept() compares */
	NEEDS_ALL,
};

/* Leaves out those that the monitor is known to have shared when the job was posted. */
static enum rights_needed rights_needed(const struct memsc_fallback *server,
					const struct fallback_job *job)
{
	const struct memsc_entry *entry = &server->ring.entries[job->at];
	bool authorised = job->call.authorised;

	if (server->monitor.polls || job->serial <= server->monitor.started_at ||
	    (authorised && !job_has_more_steps(job)))
		return NEEDS_NONE;
	if (!authorised && !memsc_needs_only_visible_rights(entry))
		return NEEDS_ALL;
	while (entry->flags & MEMSC_ENTRY_LINK) {
		entry = &server->ring.entries[entry->next];
		if (!memsc_needs_only_visible_rights(entry))
			return NEEDS_ALL;
	}
	return job->serial <= server->monitor.compared_at ? NEEDS_NONE : NEEDS_VISIBLE;
}

static bool may_run(const struct memsc_fallback *server, const struct fallback_job *job,
		    enum job_runner runner)
{
	return runner == RUN_BY_OWNER || rights_needed(server, job) == NEEDS_NONE;
}

void memsc_server_leave_job(struct memsc_fallback *server, const struct fallback_job *job)
{
	struct fallback_monitor *monitor = &server->monitor;
	enum rights_needed needs;

	monitor->wanted = true;
	if (!monitor->exists || monitor->stale)
		return;
	needs = rights_needed(server, job);
	monitor->stale =
		needs == NEEDS_ALL || memsc_memory_rights() != monitor->memory_rights ||
		(needs == NEEDS_VISIBLE && !memsc_rights_kept(&monitor->rights, monitor->thread));
	if (needs == NEEDS_VISIBLE && !monitor->stale)
		monitor->compared_at = server->serial;
}

static bool start_helper(struct memsc_fallback *server, struct fallback_job *job);

/* False if there is no helper, nor any to wait for. */
static bool hand_to_helper(struct memsc_fallback *server, struct fallback_job *job)
{
	memsc_events_open(&server->events);
	if (!start_helper(server, job)) {
		if (!server->nr_helpers)
			return false;
		job_move(job, &server->starved);
		memsc_events_alarm_by(&server->events, memsc_now() + RETRY_NS);
	}
	memsc_events_set_timer(&server->events, job, job->stop ? MEMSC_NEVER : job->deadline);
	return true;
}

/* For an ordered job that is about to start, and those that are queued behind it. */
static void gather(struct memsc_fallback *server, struct fallback_job *job, enum job_runner runner)
{
	struct fallback_job *jobs[MEMSC_DIVERT_BATCH];
	unsigned int count = 0;

	for (; job && count < MEMSC_DIVERT_BATCH && !job->call.begun &&
	       may_run(server, job, runner) &&
	       !__atomic_load_n(&server->ring.entries[job->slot].cancel, __ATOMIC_RELAXED);
	     job = job_of(count == 1 ? server->ordered.first : job->link.next))
		jobs[count++] = job;
	if (count)
		memsc_gather(jobs, count, runner);
}

/* Runs a job that is on no list, until it has ended or has to wait. */
static void run(struct memsc_fallback *server, struct fallback_job *job, enum job_runner runner)
{
	if (memsc_unlikely(memsc_in_domain()) && job->ordered && !job->started)
		gather(server, job, runner);
	/* A later cancel takes the lock after setting this byte, and finds the job started. */
	if (!job->started)
		job->never_starts =
			__atomic_load_n(&server->ring.entries[job->slot].cancel, __ATOMIC_RELAXED);
	job->started = true;
	for (;;) {
		enum attempt_outcome outcome;

		pthread_mutex_unlock(&server->ring.lock);
		outcome = memsc_job_run(job, runner);
		pthread_mutex_lock(&server->ring.lock);
		if (outcome == ATTEMPT_ENDED) {
			finish(server, job, runner);
			return;
		}
		if (job->stop && job_is_stoppable(job))
			continue;
		if (outcome == ATTEMPT_PARKS ? memsc_events_park(&server->events, job) :
					       hand_to_helper(server, job))
			break;
		if (outcome == ATTEMPT_BLOCKS)
			job->error = -ENOMEM;
	}
	if (runner != RUN_BY_OWNER)
		return;
	/* A helper has the owner's rights, but its job may park later, or need to be interrupted. */
	if (job->list || job_has_more_steps(job))
		memsc_server_leave_job(server, job);
	server->monitor.wanted |= job->timer.deadline != 0;
}

static void *helper_main(void *argument)
{
	struct fallback_job *job = argument;
	struct memsc_fallback *server = memsc_container(job->ring, struct memsc_fallback, ring);

	memsc_thread_begin("memsc-helper");
	pthread_mutex_lock(&server->ring.lock);
	run(server, job, RUN_BY_HELPER);
	/* The calls behind the job are newer than this thread. */
	if (server->events.ready.first) {
		call_owner(server);
		memsc_server_wake_monitor(server);
	}
	server->nr_helpers--;
	pthread_cond_broadcast(&server->thread_gone);
	pthread_mutex_unlock(&server->ring.lock);
	return NULL;
}

static bool start_helper(struct memsc_fallback *server, struct fallback_job *job)
{
	pthread_t thread;
	bool started = memsc_thread_start(&thread, helper_main, job);

	server->nr_helpers += started;
	return started;
}

bool memsc_server_run_next(struct memsc_fallback *server, enum job_runner runner)
{
	bool owner = runner == RUN_BY_OWNER, took = false;
	struct fallback_job *job = owner ? job_of(server->for_owner.first) : NULL;

	if (!job && !server->events.ready.first && !server->ring.bounces &&
	    (owner || server->monitor.polls)) {
		took = take(server, MEMSC_ORDERED, runner);
		while (memsc_unlikely(memsc_in_domain()) && take(server, MEMSC_ORDERED, runner))
			took = true;
		took |= take(server, MEMSC_UNORDERED, runner);
	}
	job = job ?: job_of(server->events.ready.first);
	if (!job)
		return took;
	if (may_run(server, job, runner)) {
		server->owner_turns += owner && job->started;
		job_move(job, NULL);
		run(server, job, runner);
	} else {
		job_move(job, &server->for_owner);
		call_owner(server);
	}
	return true;
}

void memsc_server_stop_job(struct memsc_fallback *server, struct fallback_job *job,
			   enum job_stop stop)
{
	if (!job->stop)
		__atomic_store_n(&job->stop, stop, __ATOMIC_RELAXED);
	if (job->helper_tid)
		memsc_thread_interrupt(job->helper_tid);
	/* The signal may come just before the call starts, so it is repeated until that has ended. */
	memsc_events_set_timer(&server->events, job,
			       job->helper_tid ? memsc_now() + RETRY_NS : MEMSC_NEVER);
	/* A job that has been gathered has started, but keeps its turn. */
	if (job->list && job->list != &server->ordered && job_is_stoppable(job))
		job_move(job, &server->events.ready);
}

void memsc_server_expire(struct memsc_fallback *server, enum job_runner runner)
{
	struct fallback_job *job;
	__u64 now;

	/* Read once: a stop may set a new timer, and a helper needs the lock to act on it. */
	now = server->events.timers ? memsc_now() : 0;
	while ((job = memsc_events_overdue(&server->events, now)))
		memsc_server_stop_job(server, job, STOP_DEADLINE);
	while ((job = job_of(server->starved.first)) && may_run(server, job, runner) &&
	       start_helper(server, job))
		job_move(job, NULL);
	if (job)
		memsc_events_alarm_by(&server->events, memsc_now() + RETRY_NS);
}
