// SPDX-License-Identifier: MIT
/* The server's half of the ring protocol: entries become jobs, and jobs end their entries. */
#include "state.h"

/* Sequentially consistent for the sake of poll_streams(). */
bool memsc_stream_waits(const struct memsc_fallback *pool, enum memsc_stream_id stream)
{
	if (pool->mode == MEMSC_FALLBACK_BOUNCES || (stream == MEMSC_ORDERED && pool->ordered_busy))
		return false;
	return __atomic_load_n(&pool->entries[pool->head[stream]].state, __ATOMIC_SEQ_CST) ==
	       MEMSC_POSTED;
}

struct memsc_job *memsc_job_begin(struct memsc_fallback *pool, int slot, bool ordered,
				  __u64 deadline)
{
	struct memsc_job *job = &pool->jobs[slot];

	*job = (struct memsc_job){
		.pool = pool,
		.deadline = deadline,
		.monitors = pool->monitors,
		.active = true,
		.ordered = ordered,
		/* A later cancel takes the lock after setting this byte, and finds the job. */
		.never_starts = __atomic_load_n(&pool->entries[slot].cancel, __ATOMIC_RELAXED),
		.slot = slot,
		.at = slot,
	};
	memsc_list_init(&job->link);
	pool->nr_jobs++;
	return job;
}

static bool may_take(const struct memsc_fallback *pool, enum memsc_stream_id stream,
		     enum memsc_runner runner)
{
	if (runner == MEMSC_MONITOR && pool->mode != MEMSC_FALLBACK_THREAD &&
	    (stream != MEMSC_ORDERED || pool->head[stream] == pool->unseen))
		return false;
	return memsc_stream_waits(pool, stream);
}

static struct memsc_job *take(struct memsc_fallback *pool, enum memsc_stream_id stream)
{
	unsigned int slot = pool->head[stream];
	const struct memsc_entry *first = &pool->entries[slot], *last = first;
	struct memsc_job *job = memsc_job_begin(
		pool, (int)slot, stream == MEMSC_ORDERED,
		first->flags & MEMSC_ENTRY_DEADLINE ? first->deadline : MEMSC_NEVER);

	while (last->flags & MEMSC_ENTRY_LINK)
		last = &pool->entries[last->next];
	pool->head[stream] = last->next;
	if (stream != MEMSC_ORDERED)
		return job;
	pool->ordered_busy = true;
	if (slot == pool->unseen)
		pool->unseen = last->next;
	else
		job->monitors--;
	return job;
}

/* NULL if there is nothing to start. The streams take turns, so that neither starves the other. */
struct memsc_job *memsc_stream_take(struct memsc_fallback *pool, enum memsc_runner runner)
{
	for (int i = 0; i < MEMSC_STREAMS; i++) {
		enum memsc_stream_id stream = pool->unordered_first;

		pool->unordered_first = !pool->unordered_first;
		if (may_take(pool, stream, runner))
			return take(pool, stream);
	}
	return NULL;
}

/* For a new monitor, which may make every call that has been posted. */
void memsc_stream_show_all(struct memsc_fallback *pool)
{
	while (pool->mode == MEMSC_FALLBACK_TRAP &&
	       memsc_entry_state(&pool->entries[pool->unseen]) == MEMSC_POSTED)
		pool->unseen = pool->entries[pool->unseen].next;
}

static void count(struct memsc_fallback *pool, const struct memsc_job *job)
{
	__u64 *counter = &pool->trapped;

	if (pool->mode == MEMSC_FALLBACK_THREAD && !job->ran_on_owner)
		counter = &pool->control->served[job->ordered ? MEMSC_ORDERED : MEMSC_UNORDERED];
	__atomic_store_n(counter, *counter + job->ran, __ATOMIC_RELAXED);
}

static void notify(struct memsc_fallback *pool)
{
	const __u64 one = 1;

	/* Both sides exchange this word, so the owner is either signalled or sees the entry. */
	if (pool->eventfd >= 0 && __atomic_exchange_n(&pool->control->notify, 0, __ATOMIC_SEQ_CST))
		memsc_trap(__NR_write, pool->eventfd, &one, sizeof(one));
}

void memsc_fallback_call_owner(struct memsc_fallback *pool)
{
	__atomic_store_n(&pool->owner_needed, true, __ATOMIC_SEQ_CST);
	notify(pool);
}

/* Gives the entries of a job that has no step left back to the owner. */
void memsc_job_finish(struct memsc_job *job)
{
	struct memsc_fallback *pool = job->pool;
	unsigned int slot = job->slot, word = slot / 64;

	count(pool, job);
	memsc_timer_remove(pool, job);
	job->active = false;
	/* The monitor has to begin counting its idle time. */
	if (!--pool->nr_jobs && pool->monitor_sleeps_for_ever)
		memsc_fallback_monitor_wake(pool);
	/* Pairs with memsc_entry_state(), for the results of all steps and the calls' buffers. */
	__atomic_store_n(&pool->entries[slot].state, job->first_state, __ATOMIC_RELEASE);
	if (job->ordered) {
		pool->ordered_busy = false;
	} else {
		__atomic_fetch_or(&pool->done[word], 1ULL << (slot % 64), __ATOMIC_SEQ_CST);
		__atomic_fetch_or(&pool->control->done_summary[word / 64], 1ULL << (word % 64),
				  __ATOMIC_SEQ_CST);
	}
	notify(pool);
}
