// SPDX-License-Identifier: MIT
/*
 * Jobs that wait for a file, without a thread. Those on one descriptor queue up in each direction,
 * and an event wakes only the first.
 *
 * The epoll set holds no reference to a file, so neither does a forked child through it. It knows
 * a file together with its number: if it has forgotten the pair, the number has been closed.
 */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/timerfd.h>

#include "state.h"

#define EVENT_BATCH 256

struct memsc_watch {
	struct memsc_link parked[2]; /* indexed by whether they write */
};

#define CHUNK_SIZE (MEMSC_CHUNK_WATCHES * sizeof(struct memsc_watch))

static long control(int epoll, int operation, int fd, unsigned int events)
{
	struct epoll_event event = { .events = events, .data.fd = fd };

	return memsc_trap(__NR_epoll_ctl, epoll, operation, fd, &event);
}

static void close_file(int *fd)
{
	if (*fd >= 0)
		memsc_trap(__NR_close, *fd);
	*fd = -1;
}

/* No job may be parked. */
void memsc_parking_close(struct memsc_fallback *pool)
{
	close_file(&pool->descriptor);
	close_file(&pool->epoll);
	close_file(&pool->timerfd);
	close_file(&pool->monitor_wakeup);
	for (; pool->nr_chunks; pool->nr_chunks--)
		if (pool->watches[pool->nr_chunks - 1])
			munmap(pool->watches[pool->nr_chunks - 1], CHUNK_SIZE);
}

/* Returns 0 or -errno. */
int memsc_parking_open(struct memsc_fallback *pool)
{
	long result;

	if (pool->epoll >= 0)
		return 0;
	result = pool->epoll = (int)memsc_trap(__NR_epoll_create1, EPOLL_CLOEXEC);
	if (result >= 0)
		result = pool->timerfd =
			(int)memsc_trap(__NR_timerfd_create, CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (result >= 0)
		result = pool->monitor_wakeup =
			(int)memsc_trap(__NR_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (result >= 0)
		result = control(pool->epoll, EPOLL_CTL_ADD, pool->timerfd, EPOLLIN | EPOLLET);
	pool->alarm = MEMSC_NEVER;
	if (result)
		memsc_parking_close(pool);
	return (int)result;
}

int memsc_fallback_descriptor(struct memsc_fallback *pool)
{
	int result;

	pthread_mutex_lock(&pool->lock);
	result = memsc_parking_open(pool) ?: (int)memsc_trap(__NR_epoll_create1, EPOLL_CLOEXEC);
	pool->descriptor = result;
	if (result >= 0)
		result = (int)(control(result, EPOLL_CTL_ADD, pool->epoll, EPOLLIN) ?:
				       control(result, EPOLL_CTL_ADD, pool->eventfd, EPOLLIN));
	if (result)
		close_file(&pool->descriptor);
	pthread_mutex_unlock(&pool->lock);
	return result ?: pool->descriptor;
}

/* NULL when out of memory. */
static struct memsc_watch *watch_of(struct memsc_fallback *pool, unsigned int fd)
{
	unsigned int chunk = fd / MEMSC_CHUNK_WATCHES;
	struct memsc_watch *watch;

	if (!pool->watches[chunk]) {
		pool->watches[chunk] = memsc_fallback_map(CHUNK_SIZE);
		if (!pool->watches[chunk])
			return NULL;
		pool->nr_chunks = chunk < pool->nr_chunks ? pool->nr_chunks : chunk + 1;
	}
	watch = &pool->watches[chunk][fd % MEMSC_CHUNK_WATCHES];
	if (!watch->parked[false].next) {
		memsc_list_init(&watch->parked[false]);
		memsc_list_init(&watch->parked[true]);
	}
	return watch;
}

/* Asks for one event, of those that jobs wait for and @more. If that fails, it ends the jobs. */
static bool arm(struct memsc_fallback *pool, struct memsc_watch *watch, int fd, unsigned int more)
{
	unsigned int events = more | (memsc_list_empty(&watch->parked[false]) ? 0 : EPOLLIN) |
			      (memsc_list_empty(&watch->parked[true]) ? 0 : EPOLLOUT);
	struct memsc_job *job;

	if (!control(pool->epoll, EPOLL_CTL_MOD, fd, events | EPOLLONESHOT))
		return true;
	while ((job = memsc_job_first(&watch->parked[false]) ?:
			      memsc_job_first(&watch->parked[true]))) {
		job->error = -EBADF;
		memsc_job_move(job, &pool->ready);
	}
	return false;
}

/* False if there are no means to watch the file. This may make other jobs ready. */
bool memsc_job_park(struct memsc_job *job)
{
	struct memsc_fallback *pool = job->pool;
	unsigned int events = job->progress.writes ? EPOLLOUT : EPOLLIN;
	struct memsc_watch *watch = pool->epoll < 0 || job->fd < 0 ? NULL : watch_of(pool, job->fd);
	struct memsc_link *parked;

	if (!watch || (!arm(pool, watch, job->fd, events) &&
		       control(pool->epoll, EPOLL_CTL_ADD, job->fd, events | EPOLLONESHOT)))
		return false;
	/* One that has had its turn keeps its place. */
	parked = &watch->parked[job->progress.writes];
	memsc_list_insert(&job->link, job->progress.futile ? parked : parked->prev);
	return true;
}

static void wake_first(struct memsc_fallback *pool, int fd, unsigned int events)
{
	struct memsc_watch *watch = watch_of(pool, fd);
	struct memsc_job *woken[] = {
		events & ~EPOLLOUT ? memsc_job_first(&watch->parked[false]) : NULL,
		events & ~EPOLLIN ? memsc_job_first(&watch->parked[true]) : NULL,
	};
	bool same_file;

	/* Arming a file that has hung up brings another event, even if it asks for none. */
	if (memsc_list_empty(&watch->parked[false]) && memsc_list_empty(&watch->parked[true]))
		return;
	for (int i = 0; i < 2; i++)
		if (woken[i])
			memsc_job_move(woken[i], &pool->ready);
	same_file = arm(pool, watch, fd, 0);
	for (int i = 0; i < 2; i++)
		if (woken[i] && !same_file)
			woken[i]->error = -EBADF;
}

/* Makes a job ready for each file that is. An event may be stale: jobs look again. */
void memsc_parked_wake(struct memsc_fallback *pool)
{
	struct epoll_event events[EVENT_BATCH];
	long count = pool->epoll < 0 ?
			     0 :
			     memsc_trap(__NR_epoll_pwait, pool->epoll, events, EVENT_BATCH, 0);

	for (long i = 0; i < count; i++) {
		/* NOLINTNEXTLINE(clang-analyzer-core.*): the trap has filled it in. */
		if (events[i].data.fd == pool->timerfd)
			pool->alarm = MEMSC_NEVER;
		else
			wake_first(pool, events[i].data.fd, events[i].events);
	}
}
