// SPDX-License-Identifier: MIT
#include "keeper.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "clock.h"
#include "fallback/thread.h"

/* A ring with calls that @thread has released, or NULL. Needs the lock of all rings. */
static struct memsc_ring *released_by(const void *thread)
{
	for (struct memsc_link *link = memsc_all_rings()->list.first; link; link = link->next) {
		struct memsc_ring *ring = memsc_container(link, struct memsc_ring, in_process);

		if (ring->releaser == thread)
			return ring;
	}
	return NULL;
}

/* Whether a thread is the library's or the module's, or has exited. */
static bool runs_no_program(int tasks, long tid)
{
	static const char *const signs[] = { "(memsc-keeper)", "(memsc-monitor)", "(memsc-helper)",
					     "(memsc-wrk", ") Z " };
	char path[32], status[40] = "";

	snprintf(path, sizeof(path), "%ld/stat", tid);
	memsc_read_and_close(memsc_trap(__NR_openat, tasks, path, O_RDONLY | O_CLOEXEC), status,
			     sizeof(status) - 1);
	for (size_t i = 0; i < sizeof(signs) / sizeof(*signs); i++)
		if (strstr(status, signs[i]))
			return true;
	return false;
}

struct census {
	long count, sum_of_ids;
};

/* False if it finds a thread of the program's. */
static bool take_census(DIR *tasks, struct census *census)
{
	rewinddir(tasks);
	for (const struct dirent *task; (task = readdir(tasks));) {
		long tid = strtol(task->d_name, NULL, 10);

		if (tid && !runs_no_program(dirfd(tasks), tid))
			return false;
		census->count += tid != 0;
		census->sum_of_ids += tid;
	}
	return true;
}

/*
 * A list of threads can miss one while others come and go. But if the same ones are there before and
 * after the kernel has counted them all, there was no other.
 */
static bool program_has_ended(void)
{
	struct census before = { 0 }, after = { 0 };
	struct stat status = { 0 };
	bool ended;
	DIR *tasks;
	char byte;

	/* The link is there for as long as the main thread is, and reading it takes no descriptor. */
	if (memsc_trap(__NR_readlinkat, AT_FDCWD, "/proc/self/exe", &byte, 1) > 0)
		return false;
	tasks = opendir("/proc/self/task");
	if (!tasks)
		return false;
	ended = take_census(tasks, &before) && !fstat(dirfd(tasks), &status) &&
		take_census(tasks, &after) && before.count == after.count &&
		before.sum_of_ids == after.sum_of_ids && (long)status.st_nlink == after.count + 2;
	closedir(tasks);
	return ended;
}

/* Returns, with the lock of all rings as it had, when the keeper's have been acquired or never will be. */
static void await_acquirers(struct memsc_all_rings *all)
{
	__u64 pause = MEMSC_MILLISECOND;

	for (bool ended = false; !ended && released_by(__builtin_thread_pointer());) {
		struct timespec limit = memsc_timespec(memsc_read_clock(CLOCK_REALTIME) + pause);

		pthread_cond_timedwait(&all->changed_hands, &all->lock, &limit);
		pause = pause < MEMSC_SECOND / 2 ? 2 * pause : MEMSC_SECOND;
		pthread_mutex_unlock(&all->lock);
		ended = program_has_ended();
		pthread_mutex_lock(&all->lock);
	}
}

/* @argument points to the exiting thread's pointer, which this clears when that may go. */
static void *keeper_main(void *argument)
{
	void *self = __builtin_thread_pointer(), **exiting = argument;
	struct memsc_all_rings *all = memsc_all_rings();
	struct memsc_ring *ring;

	memsc_thread_begin("memsc-keeper");
	pthread_mutex_lock(&all->lock);
	while ((ring = released_by(*exiting))) {
		if (ring->backend == MEMSC_BACKEND_KMOD)
			memsc_client_request(&ring->queue.client, MEMSC_IOC_RELEASE, 0);
		ring->releaser = self;
		ring->kept = true;
	}
	*exiting = NULL;
	pthread_cond_broadcast(&all->changed_hands);
	await_acquirers(all);
	while ((ring = released_by(self))) {
		ring->releaser = NULL;
		pthread_mutex_unlock(&all->lock);
		memsc_ring_acquire(ring);
		pthread_mutex_lock(&all->lock);
	}
	pthread_mutex_unlock(&all->lock);
	return NULL;
}

void memsc_keeper_start(void)
{
	struct memsc_all_rings *all = memsc_all_rings();
	void *self = __builtin_thread_pointer(), *exiting = self;
	struct memsc_ring *ring;
	pthread_t keeper;

	pthread_mutex_lock(&all->lock);
	if (released_by(self) && memsc_thread_start(&keeper, keeper_main, &exiting))
		while (exiting)
			memsc_cond_wait(&all->changed_hands, &all->lock);
	/* Without a keeper the module bounces the calls, and the acquirer makes them. */
	while ((ring = released_by(self)))
		ring->releaser = NULL;
	pthread_mutex_unlock(&all->lock);
}
