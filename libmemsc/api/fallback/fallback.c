// SPDX-License-Identifier: MIT
/* The owner's side of a pool. */
#include <errno.h>
#include <sched.h>
#include <sys/mman.h>

#include "state.h"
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

void *memsc_fallback_map(size_t size)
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

int memsc_fallback_map_ring(struct memsc_client *client, unsigned int slots)
{
	unsigned long epoch = memsc_epoch_begin();
	struct ring_memory *memory = epoch ? memsc_fallback_map(sizeof(*memory)) : NULL;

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
	struct memsc_fallback *pool = memsc_fallback_map(sizeof(*pool));

	if (!pool)
		return NULL;
	pool->entries = client->entries;
	pool->control = client->control;
	pool->done = client->done;
	pool->mode = mode;
	pool->owner_tid = (int)memsc_trap(__NR_gettid);
	pool->head[MEMSC_ORDERED] = pool->unseen = MEMSC_ORDERED;
	pool->head[MEMSC_UNORDERED] = MEMSC_UNORDERED;
	pool->monitor_at_once = mode != MEMSC_FALLBACK_TRAP;
	pool->eventfd = pool->descriptor = -1;
	pool->epoll = pool->timerfd = pool->monitor_wakeup = -1;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->thread_gone, NULL);
	memsc_list_init(&pool->ready);
	memsc_list_init(&pool->for_owner);
	memsc_list_init(&pool->starved);
	return pool;
}

void memsc_fallback_take_over(struct memsc_fallback *pool, int ordered, int unordered, bool watched)
{
	pool->head[MEMSC_ORDERED] = pool->unseen = ordered;
	pool->head[MEMSC_UNORDERED] = unordered;
	pool->monitor_at_once = watched;
}

void memsc_fallback_destroy(struct memsc_fallback *pool)
{
	pthread_mutex_lock(&pool->lock);
	memsc_fallback_monitor_dismiss(pool);
	while (pool->nr_helpers)
		memsc_cond_wait(&pool->thread_gone, &pool->lock);
	memsc_parking_close(pool);
	pthread_mutex_unlock(&pool->lock);

	pthread_cond_destroy(&pool->thread_gone);
	pthread_mutex_destroy(&pool->lock);
	munmap(pool, sizeof(*pool));
}

static bool monitor_does_all(const struct memsc_fallback *pool)
{
	return pool->mode == MEMSC_FALLBACK_THREAD &&
	       __atomic_load_n(&pool->has_monitor, __ATOMIC_RELAXED);
}

static void lock(struct memsc_fallback *pool)
{
	pool->entered = true;
	pthread_mutex_lock(&pool->lock);
}

static void unlock(struct memsc_fallback *pool)
{
	pthread_mutex_unlock(&pool->lock);
	pool->entered = false;
}

static void look(struct memsc_fallback *pool)
{
	pool->owner_polls++;
	memsc_fallback_look(pool, MEMSC_OWNER);
}

static void serve_all(struct memsc_fallback *pool)
{
	__atomic_store_n(&pool->owner_needed, false, __ATOMIC_RELAXED);
	if (monitor_does_all(pool))
		memsc_fallback_monitor_wake(pool);
	else
		while (memsc_fallback_serve_next(pool, MEMSC_OWNER))
			;
}

/* Whether an ordered call that the monitor may not make waits behind another. */
static bool has_unseen(const struct memsc_fallback *pool)
{
	return pool->mode == MEMSC_FALLBACK_TRAP &&
	       memsc_entry_state(&pool->entries[pool->unseen]) == MEMSC_POSTED;
}

/* Does all that can be done now, and leaves the rest to a monitor that may do it. */
static void serve_and_unlock(struct memsc_fallback *pool)
{
	serve_all(pool);
	if (has_unseen(pool)) {
		look(pool);
		serve_all(pool);
	}
	pool->wants_new_monitor |= has_unseen(pool) || (pool->wants_monitor && !pool->has_monitor);
	pool->wants_monitor = false;
	/* If the system refuses a thread, the owner tries again each time that it comes here. */
	if (pool->wants_new_monitor && (!pool->nr_jobs || memsc_fallback_monitor_start(pool)))
		pool->wants_new_monitor = false;
	unlock(pool);
}

void memsc_fallback_enter(struct memsc_fallback *pool)
{
	lock(pool);
	if (pool->mode == MEMSC_FALLBACK_THREAD) {
		pool->owner_cpu = memsc_current_cpu();
		if (!pool->has_monitor)
			memsc_fallback_monitor_start(pool);
	}
	serve_and_unlock(pool);
}

void memsc_fallback_poll(struct memsc_fallback *pool)
{
	if (monitor_does_all(pool))
		return;
	lock(pool);
	look(pool);
	serve_and_unlock(pool);
}

void memsc_fallback_catch_up(struct memsc_fallback *pool)
{
	/* Pairs with memsc_fallback_call_owner(), as an entry's state does with its end. */
	if (!__atomic_load_n(&pool->owner_needed, __ATOMIC_SEQ_CST))
		return;
	lock(pool);
	serve_and_unlock(pool);
}

bool memsc_fallback_prepare_sleep(struct memsc_fallback *pool, int *fd)
{
	bool can_wake;

	lock(pool);
	pool->owner_cpu = memsc_current_cpu();
	*fd = monitor_does_all(pool) ? -1 : pool->epoll;
	can_wake = pool->epoll >= 0;
	unlock(pool);
	return can_wake;
}

int memsc_fallback_cancel(struct memsc_fallback *pool, int slot)
{
	struct memsc_job *job = &pool->jobs[slot];
	int status = MEMSC_CANCEL_ENDED;

	lock(pool);
	if (job->active) {
		memsc_job_stop(job, MEMSC_STOP_CANCEL);
		status = MEMSC_CANCEL_RUNNING;
	} else if (memsc_entry_state(&pool->entries[slot]) == MEMSC_POSTED) {
		status = MEMSC_CANCEL_QUEUED;
	}
	serve_and_unlock(pool);
	return status;
}

void memsc_fallback_set_eventfd(struct memsc_fallback *pool, int fd)
{
	lock(pool);
	pool->eventfd = fd;
	unlock(pool);
}

void memsc_fallback_adopt(struct memsc_fallback *pool, int slot, bool ordered, __u64 deadline)
{
	struct memsc_job *job;

	lock(pool);
	job = memsc_job_begin(pool, slot, ordered, deadline);
	memsc_job_resume_bounced(job);
	memsc_job_serve(job, MEMSC_OWNER);
	serve_and_unlock(pool);
}

bool memsc_fallback_entered(const struct memsc_fallback *pool)
{
	return pool->entered;
}

__u64 memsc_fallback_trapped(const struct memsc_fallback *pool)
{
	return __atomic_load_n(&pool->trapped, __ATOMIC_RELAXED);
}
