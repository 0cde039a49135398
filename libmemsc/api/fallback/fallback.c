// SPDX-License-Identifier: MIT
#include "fallback.h"

#include <errno.h>
#include <sys/mman.h>

#include "monitor.h"
#include "thread.h"

struct ring_memory {
	struct memsc_control control;
	struct memsc_board board __attribute__((aligned(64)));
	__u64 done[MEMSC_DONE_WORDS] __attribute__((aligned(64)));
	struct memsc_entry entries[MEMSC_MAX_SLOTS] __attribute__((aligned(64)));
};

bool memsc_several_cpus(void)
{
	unsigned long mask[128] = { 0 };
	long size = memsc_trap(__NR_sched_getaffinity, 0, sizeof(mask), mask);
	int count = 0;

	for (long i = 0; i < size / (long)sizeof(*mask); i++)
		count += __builtin_popcountl(mask[i]);
	return count != 1;
}

int memsc_fallback_map_ring(struct memsc_client *client, unsigned int slots)
{
	unsigned long epoch = memsc_epoch_begin();
	struct ring_memory *memory = epoch ? memsc_map_sparse(sizeof(*memory)) : NULL;

	if (!memory)
		return -ENOMEM;
	memory->control.needs = MEMSC_NEED_ENTER;
	*client = (struct memsc_client){
		.entries = memory->entries,
		.control = &memory->control,
		.boards = &memory->board,
		.done = memory->done,
		.epoch = epoch,
		.size = sizeof(*memory),
		.slots = slots,
	};
	return 0;
}

struct memsc_fallback *memsc_fallback_create(const struct memsc_client *client,
					     enum memsc_fallback_mode mode)
{
	struct memsc_fallback *server = memsc_map_sparse(sizeof(*server));
	struct fallback_events *events;

	if (!server)
		return NULL;
	server->ring.entries = client->entries;
	server->ring.buffers = client->control->buffers;
	server->ring.owner_tid = (int)memsc_trap(__NR_gettid);
	server->ring.bounces = mode == MEMSC_FALLBACK_BOUNCES;
	server->control = client->control;
	server->done = client->done;
	server->monitor.polls = mode == MEMSC_FALLBACK_THREAD;
	memsc_fallback_take_over(server, MEMSC_ORDERED, MEMSC_UNORDERED,
				 mode != MEMSC_FALLBACK_TRAP);
	events = &server->events;
	events->epoll = events->timerfd = events->wakeup = -1;
	events->owner_epoll = events->program_epoll = -1;
	server->eventfd = server->monitor.rights.label_fd = -1;
	pthread_mutex_init(&server->ring.lock, NULL);
	pthread_cond_init(&server->thread_gone, NULL);
	return server;
}

void memsc_fallback_take_over(struct memsc_fallback *server, int ordered, int unordered,
			      bool watched)
{
	server->head[MEMSC_ORDERED] = ordered;
	server->head[MEMSC_UNORDERED] = unordered;
	server->monitor.at_once = watched;
}

static void lock(struct memsc_fallback *server)
{
	__atomic_store_n(&server->entered, true, __ATOMIC_RELAXED);
	pthread_mutex_lock(&server->ring.lock);
	server->owner_sleeps = false;
}

static void unlock(struct memsc_fallback *server)
{
	pthread_mutex_unlock(&server->ring.lock);
	__atomic_store_n(&server->entered, false, __ATOMIC_RELAXED);
}

void memsc_fallback_destroy(struct memsc_fallback *server)
{
	lock(server);
	memsc_monitor_stop(server);
	while (server->nr_helpers)
		memsc_cond_wait(&server->thread_gone, &server->ring.lock);
	memsc_events_close(&server->events);
	memsc_rights_close(&server->monitor.rights);
	unlock(server);

	pthread_cond_destroy(&server->thread_gone);
	pthread_mutex_destroy(&server->ring.lock);
	munmap(server, sizeof(*server));
}

static bool monitor_does_all(const struct memsc_fallback *server)
{
	return server->monitor.polls && __atomic_load_n(&server->monitor.exists, __ATOMIC_RELAXED);
}

static void poll_files(struct memsc_fallback *server)
{
	server->owner_turns++;
	memsc_events_poll(&server->events, server->events.epoll);
	if (server->events.has_signalfds)
		memsc_events_poll(&server->events, server->events.owner_epoll);
	memsc_server_expire(server, RUN_BY_OWNER);
}

static void run_jobs(struct memsc_fallback *server)
{
	__atomic_store_n(&server->owner_needed, false, __ATOMIC_RELAXED);
	if (monitor_does_all(server))
		memsc_server_wake_monitor(server);
	else
		while (memsc_server_run_next(server, RUN_BY_OWNER))
			;
}

/* Does all that can be done now, and leaves the rest to a monitor that may do it. */
static void run_and_unlock(struct memsc_fallback *server)
{
	struct fallback_monitor *monitor = &server->monitor;
	unsigned long old = server->serial;

	run_jobs(server);
	/* New ordered calls are queued. The one ahead of them may have become ready meanwhile. */
	if (server->ordered.last && job_of(server->ordered.last)->serial > old) {
		poll_files(server);
		run_jobs(server);
	}
	for (struct fallback_job *job = job_of(server->ordered.last); job && job->serial > old;
	     job = job_of(job->link.prev))
		memsc_server_leave_job(server, job);
	/* If the system refuses a thread, the owner tries again each time that it comes here. */
	if (server->nr_jobs && (monitor->exists ? monitor->stale : monitor->wanted))
		memsc_monitor_spawn(server);
	monitor->wanted &= server->nr_jobs && !monitor->exists;
	unlock(server);
}

void memsc_fallback_release(struct memsc_fallback *server)
{
	lock(server);
	server->ring.owner_tid = 0;
	unlock(server);
}

/* The monitor may go on with the calls that it has. For any other it has another thread's rights. */
void memsc_fallback_acquire(struct memsc_fallback *server)
{
	unsigned long signals;

	lock(server);
	server->ring.owner_tid = (int)memsc_trap(__NR_gettid);
	signals = server->ring.signals;
	server->ring.signals = 0;
	memsc_rights_close(&server->monitor.rights);
	if (monitor_does_all(server)) {
		/* The old one goes even if the system refuses a new one. The owner must then ring. */
		__atomic_store_n(&server->monitor.exists, false, __ATOMIC_RELAXED);
		__atomic_store_n(&server->control->needs, MEMSC_NEED_ENTER, __ATOMIC_RELAXED);
		memsc_server_wake_monitor(server);
		memsc_monitor_spawn(server);
		run_and_unlock(server);
	} else {
		unlock(server);
	}
	for (; signals; signals &= signals - 1)
		memsc_thread_signal(server->ring.owner_tid, __builtin_ctzl(signals));
}

bool memsc_fallback_try(struct memsc_fallback *server, unsigned int slot, long nr,
			const long args[6], long *result)
{
	struct call_attempt call = { .nr = nr };
	enum attempt_outcome outcome;

	__builtin_memcpy(call.args, args, sizeof(call.args));
	outcome = memsc_attempt_transfer(&call);
	if (outcome == ATTEMPT_ENDED) {
		*result = call.result;
		return true;
	}
	call.begun = true;
	call.parks = outcome == ATTEMPT_PARKS;
	call.blocks = outcome == ATTEMPT_BLOCKS;
	server->tried = call;
	server->tried_slot = slot;
	return false;
}

void memsc_fallback_enter(struct memsc_fallback *server)
{
	lock(server);
	if (server->monitor.polls) {
		server->owner_cpu = memsc_current_cpu();
		if (!server->monitor.exists)
			memsc_monitor_spawn(server);
	}
	run_and_unlock(server);
}

void memsc_fallback_poll(struct memsc_fallback *server)
{
	if (monitor_does_all(server))
		return;
	lock(server);
	poll_files(server);
	run_and_unlock(server);
}

void memsc_fallback_catch_up(struct memsc_fallback *server)
{
	/* Pairs with call_owner() in server.c, as an entry's state does with its end. */
	if (!__atomic_load_n(&server->owner_needed, __ATOMIC_SEQ_CST))
		return;
	lock(server);
	run_and_unlock(server);
}

bool memsc_fallback_wait(struct memsc_fallback *server, __u64 deadline)
{
	struct fallback_events *events = &server->events;
	struct event_batch batch;
	bool sleeps;

	lock(server);
	if (events->epoll < 0 || events->has_signalfds) {
		unlock(server);
		return false;
	}
	server->owner_sleeps = sleeps = !server->owner_needed;
	memsc_events_alarm_by(events, deadline);
	unlock(server);
	memsc_events_fetch(&batch, events->epoll, sleeps);
	lock(server);
	server->owner_turns++;
	memsc_events_deliver(events, &batch);
	memsc_server_expire(server, RUN_BY_OWNER);
	run_and_unlock(server);
	return true;
}

bool memsc_fallback_prepare_sleep(struct memsc_fallback *server, int *fd)
{
	const struct fallback_events *events = &server->events;
	bool can_wake;

	lock(server);
	server->owner_cpu = memsc_current_cpu();
	*fd = events->has_signalfds ? events->owner_epoll : events->epoll;
	if (monitor_does_all(server))
		*fd = -1;
	can_wake = events->epoll >= 0 || !server->nr_jobs;
	unlock(server);
	return can_wake;
}

int memsc_fallback_descriptor(struct memsc_fallback *server)
{
	int result;

	lock(server);
	result = memsc_events_show_owner(&server->events, server->eventfd) ?:
			 server->events.owner_epoll;
	unlock(server);
	return result;
}

int memsc_fallback_cancel(struct memsc_fallback *server, int slot)
{
	int status = MEMSC_CANCEL_ENDED;

	lock(server);
	if (server->jobs[slot].started) {
		memsc_server_stop_job(server, &server->jobs[slot], STOP_CANCEL);
		status = MEMSC_CANCEL_RUNNING;
	} else if (memsc_entry_state(&server->ring.entries[slot]) == MEMSC_POSTED) {
		status = MEMSC_CANCEL_QUEUED;
	}
	run_and_unlock(server);
	return status;
}

void memsc_fallback_leave_file(struct memsc_fallback *server, int fd)
{
	lock(server);
	memsc_events_leave_file(&server->events, fd);
	unlock(server);
}

void memsc_fallback_set_eventfd(struct memsc_fallback *server, int fd, int epoll)
{
	lock(server);
	server->eventfd = fd;
	memsc_events_show_program(&server->events, epoll);
	unlock(server);
}

void memsc_fallback_adopt(struct memsc_fallback *server, int slot, bool ordered, __u64 deadline)
{
	struct fallback_job *job;

	lock(server);
	job = memsc_server_begin_job(server, slot, ordered, deadline);
	memsc_job_resume_bounced(job);
	__atomic_store_n(&server->ring.entries[slot].state, MEMSC_ADOPTED, __ATOMIC_RELAXED);
	/* Only the owner may make the first attempt: its files and filters are why the call bounced. */
	job_move(job, &server->for_owner);
	run_and_unlock(server);
}

bool memsc_fallback_entered(const struct memsc_fallback *server)
{
	return __atomic_load_n(&server->entered, __ATOMIC_RELAXED);
}

bool memsc_fallback_needs_no_owner(struct memsc_fallback *server)
{
	bool served;

	/* The owner may be in a signal handler that has interrupted it in a call, or with the lock. */
	if (memsc_fallback_entered(server) || pthread_mutex_trylock(&server->ring.lock))
		return false;
	served = (server->monitor.exists || server->nr_helpers) && !server->for_owner.first &&
		 !server->starved.first;
	pthread_mutex_unlock(&server->ring.lock);
	return served;
}

__u64 memsc_fallback_trapped(const struct memsc_fallback *server)
{
	return __atomic_load_n(&server->trapped, __ATOMIC_RELAXED);
}
