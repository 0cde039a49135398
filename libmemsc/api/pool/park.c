// SPDX-License-Identifier: MIT
/*
 * Jobs that wait for a pipe or a socket, without a thread. Those on one file share a watch, and in
 * each direction they take turns: only the one whose turn it is tries its call.
 *
 * A watch holds its file open through a duplicate, so that closing the descriptor does not affect
 * the call. Duplicates count against the program's limit, so only the first few watches get one.
 * The others check that their descriptor is still the same file.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "state.h"

#define MAX_HELD 64
/* Duplicates stay out of the way of the numbers that the program's next opens get. */
#define LOWEST_HELD 512
#ifdef __NR_epoll_wait
#define NR_EPOLL_WAIT __NR_epoll_wait
#else
#define NR_EPOLL_WAIT __NR_epoll_pwait
#endif

#define EVENT_BATCH 64

struct memsc_watch {
	struct memsc_need file;
	int fd; /* in the epoll set: a duplicate, or the file's own descriptor */
	bool lost; /* that descriptor has become another file's; also read without the lock */
	unsigned int jobs;
	struct memsc_link parked[2]; /* indexed by whether they write */
	struct memsc_job *turn[2];
};

struct memsc_descriptor {
	struct memsc_watch *named; /* the latest for calls on this number */
	struct memsc_watch *polled; /* the one whose @fd this is */
};

static long control(struct memsc_pool *pool, int operation, int fd, unsigned int events)
{
	struct epoll_event event = { .events = events, .data.fd = fd };

	return memsc_trap(__NR_epoll_ctl, pool->epoll, operation, fd, &event);
}

static void close_epoll(struct memsc_pool *pool)
{
	if (pool->epoll >= 0)
		memsc_trap(__NR_close, pool->epoll);
	if (pool->epoll_wakeup >= 0)
		memsc_trap(__NR_close, pool->epoll_wakeup);
	pool->epoll = pool->epoll_wakeup = -1;
}

static bool open_epoll(struct memsc_pool *pool)
{
	if (pool->epoll >= 0)
		return true;
	/* The monitor has to change over from its condition variable. */
	memsc_pool_monitor_wake_by(pool, 0);
	pool->epoll = (int)memsc_trap(__NR_epoll_create1, EPOLL_CLOEXEC);
	pool->epoll_wakeup = (int)memsc_trap(__NR_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (!control(pool, EPOLL_CTL_ADD, pool->epoll_wakeup, EPOLLIN | EPOLLET))
		return true;
	close_epoll(pool);
	return false;
}

/* No job may be parked. */
void memsc_parking_close(struct memsc_pool *pool)
{
	close_epoll(pool);
	free(pool->descriptors);
	pool->descriptors = NULL;
	pool->nr_descriptors = 0;
}

static bool make_room(struct memsc_pool *pool, unsigned int fd)
{
	unsigned int old = pool->nr_descriptors, count = 2 * (fd + 1);
	struct memsc_descriptor *table;

	if (fd < old)
		return true;
	table = realloc(pool->descriptors, count * sizeof(*table));
	if (!table)
		return false;
	memset(table + old, 0, (count - old) * sizeof(*table));
	pool->descriptors = table;
	pool->nr_descriptors = count;
	return true;
}

static void next_turn(struct memsc_pool *pool, struct memsc_watch *watch, bool writes)
{
	struct memsc_link *first = watch->parked[writes].next;

	if (watch->turn[writes] || memsc_list_empty(first))
		return;
	memsc_list_remove(first);
	watch->turn[writes] = memsc_container(first, struct memsc_job, link);
	memsc_job_enqueue(pool, watch->turn[writes]);
}

static void lose(struct memsc_pool *pool, struct memsc_watch *watch)
{
	__atomic_store_n(&watch->lost, true, __ATOMIC_RELAXED);
	next_turn(pool, watch, false);
	next_turn(pool, watch, true);
}

static void arm(struct memsc_pool *pool, struct memsc_watch *watch)
{
	unsigned int events = 0;

	for (int writes = 0; writes < 2; writes++)
		if (!watch->turn[writes] && !memsc_list_empty(&watch->parked[writes]))
			events |= writes ? EPOLLOUT : EPOLLIN;
	if (events &&
	    (watch->lost || control(pool, EPOLL_CTL_MOD, watch->fd, events | EPOLLONESHOT)))
		lose(pool, watch);
}

static int hold(struct memsc_pool *pool, int fd)
{
	long copy = pool->nr_held < MAX_HELD ?
			    memsc_trap(__NR_fcntl, fd, F_DUPFD_CLOEXEC, LOWEST_HELD) :
			    -EMFILE;

	if (copy < 0)
		return fd;
	pool->nr_held++;
	return (int)copy;
}

static void free_watch(struct memsc_pool *pool, struct memsc_watch *watch)
{
	if (watch->fd != watch->file.fd) {
		memsc_trap(__NR_close, watch->fd);
		pool->nr_held--;
	}
	free(watch);
}

static struct memsc_watch *make_watch(struct memsc_pool *pool, const struct memsc_need *need)
{
	struct memsc_watch *watch = calloc(1, sizeof(*watch));
	long error;

	if (!watch)
		return NULL;
	watch->file = *need;
	watch->fd = hold(pool, need->fd);
	memsc_list_init(&watch->parked[false]);
	memsc_list_init(&watch->parked[true]);
	error = make_room(pool, watch->fd) ? control(pool, EPOLL_CTL_ADD, watch->fd, EPOLLONESHOT) :
					     -ENOMEM;
	if (error && error != -EEXIST) {
		free_watch(pool, watch);
		return NULL;
	}
	if (pool->descriptors[watch->fd].polled)
		lose(pool, pool->descriptors[watch->fd].polled);
	pool->descriptors[watch->fd].polled = watch;
	pool->descriptors[need->fd].named = watch;
	pool->nr_watches++;
	return watch;
}

static struct memsc_watch *find_watch(struct memsc_pool *pool, const struct memsc_need *need)
{
	struct memsc_watch *watch;

	if (!open_epoll(pool) || !make_room(pool, need->fd))
		return NULL;
	watch = pool->descriptors[need->fd].named;
	if (watch && !watch->lost && watch->file.device == need->device &&
	    watch->file.inode == need->inode && watch->file.access == need->access)
		return watch;
	return make_watch(pool, need);
}

/* False if there are no means to watch the file. */
bool memsc_pool_park(struct memsc_pool *pool, struct memsc_job *job, const struct memsc_need *need)
{
	struct memsc_watch *watch = job->watch ?: find_watch(pool, need);
	struct memsc_link *parked;

	if (!watch)
		return false;
	parked = &watch->parked[need->writes];
	if (job->watch) {
		watch->turn[job->writes] = NULL;
		memsc_list_insert(&job->link, parked);
	} else {
		job->watch = watch;
		job->writes = need->writes;
		watch->jobs++;
		memsc_list_insert(&job->link, parked->prev);
	}
	if (parked->next == &job->link)
		arm(pool, watch);
	return true;
}

/* For a job that is on no list. This may queue the next one. */
void memsc_pool_unpark(struct memsc_pool *pool, struct memsc_job *job)
{
	struct memsc_watch *watch = job->watch;

	if (!watch)
		return;
	job->watch = NULL;
	if (watch->turn[job->writes] == job) {
		watch->turn[job->writes] = NULL;
		next_turn(pool, watch, job->writes);
	}
	if (--watch->jobs)
		return;
	if (pool->descriptors[watch->file.fd].named == watch)
		pool->descriptors[watch->file.fd].named = NULL;
	if (pool->descriptors[watch->fd].polled == watch) {
		pool->descriptors[watch->fd].polled = NULL;
		control(pool, EPOLL_CTL_DEL, watch->fd, 0);
	}
	pool->nr_watches--;
	free_watch(pool, watch);
}

/* Queues a job for each file that has become ready. An event may be stale: jobs look again. */
void memsc_parked_wake(struct memsc_pool *pool)
{
	struct epoll_event events[EVENT_BATCH] = { 0 };
	long count = memsc_trap(NR_EPOLL_WAIT, pool->epoll, events, EVENT_BATCH, 0);

	for (long i = 0; i < count; i++) {
		unsigned int fd = events[i].data.fd;
		struct memsc_watch *watch =
			fd < pool->nr_descriptors ? pool->descriptors[fd].polled : NULL;

		if (!watch)
			continue;
		if (events[i].events & ~EPOLLOUT)
			next_turn(pool, watch, false);
		if (events[i].events & ~EPOLLIN)
			next_turn(pool, watch, true);
		arm(pool, watch);
	}
}

int memsc_watch_fd(const struct memsc_watch *watch)
{
	if (__atomic_load_n(&watch->lost, __ATOMIC_RELAXED) ||
	    (watch->fd == watch->file.fd && !memsc_same_file(&watch->file)))
		return -EBADF;
	return watch->fd;
}
