// SPDX-License-Identifier: MIT
/* The server's half of the ring protocol: entries become jobs, and jobs end their entries. */
#include <linux/futex.h>

#include "state.h"

/* Sequentially consistent for the sake of memsc_pool_staff(). */
bool memsc_stream_waits(const struct memsc_pool *pool, enum memsc_stream_id stream)
{
	if (pool->mode == MEMSC_POOL_ADOPTS || (stream == MEMSC_ORDERED && pool->ordered_busy))
		return false;
	return __atomic_load_n(&pool->entries[pool->head[stream]].state, __ATOMIC_SEQ_CST) ==
	       MEMSC_POSTED;
}

struct memsc_job *memsc_job_begin(struct memsc_pool *pool, int slot, bool ordered, __u64 deadline)
{
	struct memsc_job *job = &pool->jobs[slot];

	*job = (struct memsc_job){
		.deadline = deadline,
		.active = true,
		.ordered = ordered,
		/* A later cancel takes the lock after setting this byte, and finds the job. */
		.never_starts = __atomic_load_n(&pool->entries[slot].cancel, __ATOMIC_RELAXED),
		.may_park = !ordered,
		.slot = slot,
		.at = slot,
	};
	memsc_list_init(&job->link);
	pool->nr_jobs++;
	return job;
}

/* NULL if the stream has nothing to start. */
struct memsc_job *memsc_stream_take(struct memsc_pool *pool, enum memsc_stream_id stream)
{
	int slot = (int)pool->head[stream];
	const struct memsc_entry *first = &pool->entries[slot], *last = first;

	if (!memsc_stream_waits(pool, stream))
		return NULL;
	while (last->flags & MEMSC_ENTRY_LINK)
		last = &pool->entries[last->next];
	pool->head[stream] = last->next;
	pool->ordered_busy |= stream == MEMSC_ORDERED;
	return memsc_job_begin(pool, slot, stream == MEMSC_ORDERED,
			       first->flags & MEMSC_ENTRY_DEADLINE ? first->deadline : MEMSC_NEVER);
}

static void note_change(struct memsc_pool *pool)
{
	__atomic_store_n(&pool->changes, pool->changes + 1, __ATOMIC_RELAXED);
}

/* The caller must see to it that a worker is awake. */
void memsc_job_enqueue(struct memsc_pool *pool, struct memsc_job *job)
{
	memsc_list_insert(&job->link, pool->queue.prev);
	note_change(pool);
}

/* Likewise, since this may queue a job or free the ordered stream. */
void memsc_job_stop(struct memsc_pool *pool, struct memsc_job *job, enum memsc_stop stop)
{
	if (job->stop)
		return;
	__atomic_store_n(&job->stop, stop, __ATOMIC_RELAXED);
	memsc_timer_remove(pool, job);
	if (job->worker) {
		memsc_worker_interrupt(job->worker);
		return;
	}
	/* A clean-up step goes on waiting for its file. */
	if (job->watch && (pool->entries[job->at].flags & MEMSC_ENTRY_CLEANUP))
		return;
	memsc_list_remove(&job->link);
	memsc_pool_unpark(pool, job);
	if (memsc_job_must_clean_up(pool, job)) {
		/* Ahead of the calls that are waiting for a worker. */
		memsc_list_insert(&job->link, &pool->queue);
		note_change(pool);
		return;
	}
	memsc_job_run(pool, job, NULL, NULL);
	memsc_job_finish(pool, job);
}

bool memsc_owner_may_wake(const struct memsc_pool *pool)
{
	const __u64 *summary = pool->control->done_summary;

	if (pool->awaited_slot >= 0 &&
	    memsc_entry_state(&pool->entries[pool->awaited_slot]) != MEMSC_POSTED)
		return true;
	for (int i = 0; pool->awaits_unordered && i < MEMSC_DONE_WORDS / 64; i++)
		if (__atomic_load_n(&summary[i], __ATOMIC_RELAXED))
			return true;
	return false;
}

static void count(struct memsc_pool *pool, const struct memsc_job *job)
{
	__u64 *counter = &pool->trapped;

	if (pool->mode == MEMSC_POOL_POLLS && !job->ran_on_owner)
		counter = &pool->control->served[job->ordered ? MEMSC_ORDERED : MEMSC_UNORDERED];
	__atomic_store_n(counter, *counter + job->ran, __ATOMIC_RELAXED);
}

static void notify(struct memsc_pool *pool)
{
	const __u64 one = 1;

	/* Both sides exchange this word, so the owner is either signalled or sees the entry. */
	if (pool->eventfd >= 0 && __atomic_exchange_n(&pool->control->notify, 0, __ATOMIC_SEQ_CST))
		memsc_trap(__NR_write, pool->eventfd, &one, sizeof(one));
	if (__atomic_load_n(&pool->owner_sleeps, __ATOMIC_RELAXED) && memsc_owner_may_wake(pool)) {
		__atomic_store_n(&pool->owner_sleeps, 0, __ATOMIC_RELAXED);
		memsc_trap(__NR_futex, &pool->owner_sleeps, FUTEX_WAKE_PRIVATE, 1);
	}
}

/* Gives the entries of a job that has no step left back to the owner. */
void memsc_job_finish(struct memsc_pool *pool, struct memsc_job *job)
{
	unsigned int slot = job->slot, word = slot / 64;

	count(pool, job);
	memsc_timer_remove(pool, job);
	job->active = false;
	pool->nr_jobs--;
	job->worker = NULL;
	/* Pairs with memsc_entry_state(), for the results of all steps and the calls' buffers. */
	__atomic_store_n(&pool->entries[slot].state, job->first_state, __ATOMIC_RELEASE);
	if (job->ordered) {
		pool->ordered_busy = false;
	} else {
		__atomic_fetch_or(&pool->done[word], 1ULL << (slot % 64), __ATOMIC_SEQ_CST);
		__atomic_fetch_or(&pool->control->done_summary[word / 64], 1ULL << (word % 64),
				  __ATOMIC_SEQ_CST);
	}
	note_change(pool);
	notify(pool);
}
