// SPDX-License-Identifier: MIT
/*
 * The jobs on one descriptor queue up in each direction, and an event wakes only the first.
 *
 * The epoll set holds no reference to a file, so neither does a forked child through it. It knows
 * a file together with its number: if it has forgotten the pair, the number has been closed.
 */
#include "events.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include "clock.h"

struct parked_file {
	struct memsc_list jobs[2]; /* indexed by whether they write */
	bool standing; /* the set reports it for as long as it is readable */
	bool by_edges; /* or instead each time that something arrives */
};

/* A send to a full Unix socket fails once that is shut down, but no poll tells of that. */
#define RECHECK_NS (MEMSC_SECOND / 2)

#define CHUNK_SIZE (FILES_PER_CHUNK * sizeof(struct parked_file))

void *memsc_map_sparse(size_t size)
{
	int saved_errno = errno;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	errno = saved_errno;
	if (memory == MAP_FAILED)
		return NULL;
	memsc_trap(__NR_madvise, memory, size, MADV_DONTFORK);
	memsc_trap(__NR_madvise, memory, size, MADV_NOHUGEPAGE);
	return memory;
}

static int control(int epoll, int operation, int fd, unsigned int mask)
{
	struct epoll_event event = { .events = mask, .data.fd = fd };

	return (int)memsc_trap(__NR_epoll_ctl, epoll, operation, fd, &event);
}

static void close_file(int *fd)
{
	if (*fd >= 0)
		memsc_trap(__NR_close, *fd);
	*fd = -1;
}

void memsc_events_close(struct fallback_events *events)
{
	close_file(&events->owner_epoll);
	close_file(&events->epoll);
	close_file(&events->timerfd);
	close_file(&events->wakeup);
	for (; events->nr_chunks; events->nr_chunks--)
		if (events->chunks[events->nr_chunks - 1])
			munmap(events->chunks[events->nr_chunks - 1], CHUNK_SIZE);
}

int memsc_events_open(struct fallback_events *events)
{
	int result;

	if (events->epoll >= 0)
		return 0;
	result = events->epoll = (int)memsc_trap(__NR_epoll_create1, EPOLL_CLOEXEC);
	if (result >= 0)
		result = events->timerfd =
			(int)memsc_trap(__NR_timerfd_create, CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (result >= 0)
		result = events->wakeup =
			(int)memsc_trap(__NR_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (result >= 0)
		result = control(events->epoll, EPOLL_CTL_ADD, events->timerfd, EPOLLIN | EPOLLET);
	events->alarm = MEMSC_NEVER;
	if (result)
		memsc_events_close(events);
	return result;
}

void memsc_events_show_program(struct fallback_events *events, int epoll)
{
	events->program_epoll = epoll;
	if (epoll >= 0 && events->owner_epoll >= 0)
		control(epoll, EPOLL_CTL_ADD, events->owner_epoll, EPOLLIN);
}

static int add_for_owner(struct fallback_events *events, int fd, unsigned int mask)
{
	int error = memsc_events_open(events);

	if (!error && events->owner_epoll < 0) {
		error = events->owner_epoll = (int)memsc_trap(__NR_epoll_create1, EPOLL_CLOEXEC);
		if (error >= 0)
			error = control(events->owner_epoll, EPOLL_CTL_ADD, events->epoll, EPOLLIN);
		if (error)
			close_file(&events->owner_epoll);
		memsc_events_show_program(events, events->program_epoll);
	}
	return error ?: control(events->owner_epoll, EPOLL_CTL_ADD, fd, mask);
}

int memsc_events_show_owner(struct fallback_events *events, int fd)
{
	return add_for_owner(events, fd, EPOLLIN);
}

void memsc_events_alarm_by(struct fallback_events *events, __u64 when)
{
	if (events->epoll >= 0 && when < events->alarm) {
		const struct itimerspec setting = { .it_value = memsc_timespec(when) };

		events->alarm = when;
		memsc_trap(__NR_timerfd_settime, events->timerfd, TFD_TIMER_ABSTIME, &setting);
	}
}

void memsc_events_set_timer(struct fallback_events *events, struct fallback_job *job, __u64 when)
{
	if (job->timer.deadline)
		memsc_heap_remove(&events->timers, &job->timer);
	if (when == MEMSC_NEVER)
		return;
	memsc_heap_add(&events->timers, &job->timer, when);
	memsc_events_alarm_by(events, when);
}

/* NULL if no job has ever parked near @fd. */
static struct parked_file *find_file(const struct fallback_events *events, unsigned int fd)
{
	struct parked_file *chunk = events->chunks[fd / FILES_PER_CHUNK];

	return chunk ? &chunk[fd % FILES_PER_CHUNK] : NULL;
}

/* NULL if there are no means to park. */
static struct parked_file *make_file(struct fallback_events *events, int fd)
{
	unsigned int chunk = fd / FILES_PER_CHUNK;

	if (fd < 0 || memsc_events_open(events))
		return NULL;
	if (!events->chunks[chunk]) {
		events->chunks[chunk] = memsc_map_sparse(CHUNK_SIZE);
		events->nr_chunks = chunk < events->nr_chunks ? events->nr_chunks : chunk + 1;
	}
	return find_file(events, fd);
}

/* Asks for one event, of those that jobs wait for and @more. If that fails, it ends the jobs. */
static bool arm(struct fallback_events *events, struct parked_file *file, int fd, unsigned int more)
{
	unsigned int mask = more | (file->jobs[false].first ? EPOLLIN : 0) |
			    (file->jobs[true].first ? EPOLLOUT : 0);
	struct fallback_job *job;

	file->standing = false;
	if (!control(events->epoll, EPOLL_CTL_MOD, fd, mask | EPOLLONESHOT))
		return true;
	while ((job = job_of(file->jobs[false].first ?: file->jobs[true].first))) {
		job->error = -EBADF;
		job_move(job, &events->ready);
	}
	return false;
}

void memsc_events_leave_file(struct fallback_events *events, int fd)
{
	struct parked_file *file = fd < 0 ? NULL : find_file(events, fd);

	if (file && file->standing)
		arm(events, file, fd, 0);
}

/* Has the set watch a file for a job that is to park on it. Returns 0 or -errno. */
static int watch(struct fallback_events *events, struct parked_file *file,
		 const struct call_attempt *call)
{
	unsigned int mask = call->writes ? EPOLLOUT : EPOLLIN;
	int fd = (int)call->args[0], error = 0;

	if (!arm(events, file, fd, mask))
		error = control(events->epoll, EPOLL_CTL_ADD, fd, mask | EPOLLONESHOT);
	/* The descriptor of a multishot call stays open, so its next shots need no such trap. */
	if (!error && call->shot && !file->jobs[false].first && !file->jobs[true].first) {
		file->by_edges = call->by_edges;
		file->standing = !control(events->epoll, EPOLL_CTL_MOD, fd,
					  EPOLLIN | (call->by_edges ? EPOLLET : 0));
	}
	return error;
}

/* A signalfd refuses a smaller buffer, and no call tells it from an eventfd or an inotify file. */
static bool may_read_signals(const struct call_attempt *call)
{
	return call->file == MEMSC_FILE_EVENTS && !call->writes &&
	       (call->nr != __NR_read || (size_t)call->args[2] >= sizeof(struct signalfd_siginfo));
}

/* For a job that has been parked. */
static void renew_timer(struct fallback_events *events, struct fallback_job *job)
{
	const struct call_attempt *call = &job->call;
	__u64 when = job->stop ? MEMSC_NEVER : job->deadline;

	/* Of the sends that wait, those on IP sockets are authorised. */
	if (call->file == MEMSC_FILE_SOCKET && call->writes && !call->authorised && !job->stop) {
		__u64 recheck = memsc_now() + RECHECK_NS;

		when = recheck < when ? recheck : when;
	}
	memsc_events_set_timer(events, job, when);
}

bool memsc_events_park(struct fallback_events *events, struct fallback_job *job)
{
	struct call_attempt *call = &job->call;
	int fd = (int)call->args[0];
	struct parked_file *file;

	if (!memsc_can_park(call))
		return false;
	file = make_file(events, fd);
	if (!call->shot || !file || !file->standing || file->jobs[false].first ||
	    file->by_edges != call->by_edges) {
		/* A shot parks untried only on a file that the one before it has tried. */
		if (call->shot && !call->waited)
			return false;
		call->blocks = !file || watch(events, file, call);
		if (call->blocks)
			return false;
	}
	if (may_read_signals(call))
		events->has_signalfds |= !add_for_owner(events, fd, EPOLLIN | EPOLLET);
	job->list = &file->jobs[call->writes];
	/* One that has had its turn keeps its place. */
	memsc_list_insert(job->list, &job->link, call->futile ? NULL : job->list->last);
	renew_timer(events, job);
	return true;
}

/* Makes the first job ready in each direction that @mask allows. False if there was none. */
static bool wake_first(struct fallback_events *events, int fd, unsigned int mask)
{
	struct parked_file *file = find_file(events, fd);
	struct fallback_job *woken[2];
	bool same_file;

	if (file && file->standing) {
		woken[false] = job_of(file->jobs[false].first);
		if (woken[false])
			job_move(woken[false], &events->ready);
		else
			arm(events, file, fd, 0);
		return woken[false];
	}
	/* Arming a file that has hung up brings another event, even if it asks for none. */
	if (!file || (!file->jobs[false].first && !file->jobs[true].first))
		return false;
	woken[false] = mask & ~EPOLLOUT ? job_of(file->jobs[false].first) : NULL;
	woken[true] = mask & ~EPOLLIN ? job_of(file->jobs[true].first) : NULL;
	for (int i = 0; i < 2; i++)
		if (woken[i])
			job_move(woken[i], &events->ready);
	same_file = arm(events, file, fd, 0);
	for (int i = 0; i < 2; i++)
		if (woken[i] && !same_file)
			woken[i]->error = -EBADF;
	return woken[false] || woken[true];
}

void memsc_events_fetch(struct event_batch *batch, int epoll, bool sleeps)
{
	batch->epoll = epoll;
	batch->count = epoll < 0 ? 0 :
				   memsc_trap(__NR_epoll_pwait, epoll, batch->found, EVENT_BATCH,
					      sleeps ? -1 : 0);
}

void memsc_events_deliver(struct fallback_events *events, const struct event_batch *batch)
{
	for (long i = 0; i < batch->count; i++) {
		/* NOLINTNEXTLINE(clang-analyzer-core.*): the trap has filled it in. */
		int fd = batch->found[i].data.fd;

		if (fd == events->timerfd)
			events->alarm = MEMSC_NEVER;
		/* The owner's set reports an edge. Renewing it gives the next reader its turn. */
		else if (wake_first(events, fd, batch->found[i].events) &&
			 batch->epoll != events->epoll)
			control(batch->epoll, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLET);
	}
}

void memsc_events_poll(struct fallback_events *events, int epoll)
{
	struct event_batch batch;

	memsc_events_fetch(&batch, epoll, false);
	memsc_events_deliver(events, &batch);
}

/* Gives the first send on the job's socket another attempt, if the job is still parked there. */
static void recheck(struct fallback_events *events, struct fallback_job *job)
{
	struct parked_file *file = job->list ? find_file(events, (int)job->call.args[0]) : NULL;

	if (!file || job->list != &file->jobs[true]) {
		memsc_events_set_timer(events, job, job->deadline);
		return;
	}
	renew_timer(events, job);
	if (job == job_of(job->list->first)) {
		job->call.futile = 0;
		wake_first(events, (int)job->call.args[0], EPOLLOUT);
	}
}

struct fallback_job *memsc_events_overdue(struct fallback_events *events, __u64 now)
{
	while (events->timers && events->timers->deadline <= now) {
		struct fallback_job *job =
			memsc_container(events->timers, struct fallback_job, timer);

		if (job->stop || job->deadline <= now)
			return job;
		recheck(events, job);
	}
	if (events->timers)
		memsc_events_alarm_by(events, events->timers->deadline);
	return NULL;
}
