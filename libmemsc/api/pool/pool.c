// SPDX-License-Identifier: MIT
/* The owner's side of a pool. */
#include <errno.h>
#include <linux/futex.h>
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

/* Like the module's rings, this memory is not a forked child's. */
static void *map(size_t size)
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

int memsc_pool_map_ring(struct memsc_client *client, unsigned int slots)
{
	unsigned long epoch = memsc_epoch_begin();
	struct ring_memory *memory = epoch ? map(sizeof(*memory)) : NULL;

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

struct memsc_pool *memsc_pool_create(const struct memsc_client *client, enum memsc_pool_mode mode)
{
	struct memsc_pool *pool = map(sizeof(*pool));

	if (!pool)
		return NULL;
	pool->entries = client->entries;
	pool->control = client->control;
	pool->done = client->done;
	pool->mode = mode;
	pool->owner_tid = (int)memsc_trap(__NR_gettid);
	pool->head[MEMSC_ORDERED] = MEMSC_ORDERED;
	pool->head[MEMSC_UNORDERED] = MEMSC_UNORDERED;
	pool->eventfd = pool->epoll = pool->epoll_wakeup = -1;
	pthread_mutex_init(&pool->lock, NULL);
	memsc_cond_init(&pool->thread_gone);
	memsc_cond_init(&pool->monitor_wakeup);
	memsc_list_init(&pool->queue);
	memsc_list_init(&pool->workers);
	memsc_list_init(&pool->idle);
	return pool;
}

void memsc_pool_start_at(struct memsc_pool *pool, int ordered, int unordered)
{
	pool->head[MEMSC_ORDERED] = ordered;
	pool->head[MEMSC_UNORDERED] = unordered;
}

void memsc_pool_destroy(struct memsc_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	memsc_workers_dismiss(pool);
	while (pool->nr_workers)
		memsc_cond_wait(&pool->thread_gone, &pool->lock, MEMSC_NEVER);
	memsc_pool_monitor_dismiss(pool);
	memsc_parking_close(pool);
	pthread_mutex_unlock(&pool->lock);

	pthread_cond_destroy(&pool->monitor_wakeup);
	pthread_cond_destroy(&pool->thread_gone);
	pthread_mutex_destroy(&pool->lock);
	munmap(pool, sizeof(*pool));
}

void memsc_pool_renew(struct memsc_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	memsc_workers_dismiss(pool);
	if (pool->has_monitor) {
		memsc_pool_monitor_dismiss(pool);
		memsc_pool_monitor_start(pool);
	}
	pthread_mutex_unlock(&pool->lock);
}

/* False if the job's next step might block. */
static bool run_here(struct memsc_pool *pool, struct memsc_job *job)
{
	bool ended;

	job->alone = pool->nr_jobs == 1;
	pthread_mutex_unlock(&pool->lock);
	ended = memsc_job_run(pool, job, NULL, NULL);
	pthread_mutex_lock(&pool->lock);
	if (ended)
		memsc_job_finish(pool, job);
	return ended;
}

static void hand_over(struct memsc_pool *pool, struct memsc_job *job)
{
	memsc_job_enqueue(pool, job);
	if (memsc_pool_staff(pool, true)) {
		memsc_timer_add(pool, job);
		return;
	}
	/* Without a thread, each step that would block fails. */
	memsc_list_remove(&job->link);
	do
		job->error = -ENOMEM;
	while (!run_here(pool, job));
}

static void trap_stream(struct memsc_pool *pool, enum memsc_stream_id stream)
{
	struct memsc_job *job;

	while ((job = memsc_stream_take(pool, stream)))
		if (!run_here(pool, job))
			hand_over(pool, job);
}

void memsc_pool_enter(struct memsc_pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	if (pool->mode == MEMSC_POOL_POLLS)
		pool->owner_cpu = memsc_current_cpu();
	if (pool->mode == MEMSC_POOL_TRAPS || !memsc_pool_staff(pool, true)) {
		trap_stream(pool, MEMSC_ORDERED);
		trap_stream(pool, MEMSC_UNORDERED);
	}
	pthread_mutex_unlock(&pool->lock);
}

void memsc_pool_sleep(struct memsc_pool *pool, int slot, bool unordered, __u64 deadline)
{
	struct timespec left;
	bool sleeps;

	pthread_mutex_lock(&pool->lock);
	pool->owner_cpu = memsc_current_cpu();
	pool->awaited_slot = slot;
	pool->awaits_unordered = unordered;
	sleeps = !memsc_owner_may_wake(pool);
	__atomic_store_n(&pool->owner_sleeps, sleeps, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&pool->lock);
	if (!sleeps)
		return;
	memsc_trap(__NR_futex, &pool->owner_sleeps, FUTEX_WAIT_PRIVATE, 1,
		   memsc_time_left(deadline, &left));
	__atomic_store_n(&pool->owner_sleeps, 0, __ATOMIC_RELAXED);
}

int memsc_pool_cancel(struct memsc_pool *pool, int slot)
{
	struct memsc_job *job = &pool->jobs[slot];
	int status = MEMSC_CANCEL_ENDED;

	pthread_mutex_lock(&pool->lock);
	if (job->active) {
		memsc_job_stop(pool, job, MEMSC_STOP_CANCEL);
		memsc_pool_staff(pool, true);
		status = job->active ? MEMSC_CANCEL_RUNNING : MEMSC_CANCEL_ENDED;
	} else if (memsc_entry_state(&pool->entries[slot]) == MEMSC_POSTED) {
		status = MEMSC_CANCEL_QUEUED;
	}
	pthread_mutex_unlock(&pool->lock);
	return status;
}

void memsc_pool_set_eventfd(struct memsc_pool *pool, int fd)
{
	pthread_mutex_lock(&pool->lock);
	pool->eventfd = fd;
	pthread_mutex_unlock(&pool->lock);
}

bool memsc_pool_adopt(struct memsc_pool *pool, int slot, bool ordered, __u64 deadline)
{
	struct memsc_job *job;
	bool ended;

	pthread_mutex_lock(&pool->lock);
	job = memsc_job_begin(pool, slot, ordered, deadline);
	memsc_job_resume_bounced(pool, job);
	ended = run_here(pool, job);
	pthread_mutex_unlock(&pool->lock);
	return ended;
}

void memsc_pool_hand_over(struct memsc_pool *pool, int slot)
{
	pthread_mutex_lock(&pool->lock);
	hand_over(pool, &pool->jobs[slot]);
	pthread_mutex_unlock(&pool->lock);
}

__u64 memsc_pool_trapped(const struct memsc_pool *pool)
{
	return __atomic_load_n(&pool->trapped, __ATOMIC_RELAXED);
}
