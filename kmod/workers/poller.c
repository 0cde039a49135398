// SPDX-License-Identifier: GPL-2.0
#include "poller.h"

#include <linux/sched/clock.h>
#include <linux/sched/stat.h>

#include "core/cores.h"
#include "core/settings.h"
#include "pool/attach.h"
#include "stream/ordered.h"
#include "stream/run.h"

/* Rounds between two readings of the clock. */
#define TICK_ROUNDS 128
/* The next call of a steady stream comes within this many rounds. A pause would only delay it. */
#define EAGER_ROUNDS 1024
/* Between two looks at the CPUs that the hot rings' owners may use. */
#define FOLLOW_NS NSEC_PER_MSEC

/* Stops polling a ring. If it turns out to have work, it queues up again behind the others. */
static void memsc_ring_cool(struct memsc_pool *pool, unsigned int index)
{
	struct memsc_hot_set *hot = &pool->hot;
	struct memsc_kring *ring = hot->rings[index].ring;

	hot->rings[index] = hot->rings[--hot->count];
	if (memsc_set_polled(ring, pool, false)) {
		/*
		 * memsc_entry_post() stores the state and then loads the needs. Without this barrier
		 * each side could miss the other, and the call would wait for ever.
		 */
		smp_mb();
		memsc_kick(ring);
	}
	memsc_ring_put(ring);
}

static void cool_all(struct memsc_pool *pool)
{
	while (pool->hot.count)
		memsc_ring_cool(pool, pool->hot.count - 1);
}

static bool is_hot(const struct memsc_hot_set *hot, const struct memsc_kring *ring)
{
	for (unsigned int i = 0; i < hot->count; i++)
		if (hot->rings[i].ring == ring)
			return true;
	return false;
}

static void warm(struct memsc_pool *pool, unsigned int bit)
{
	struct memsc_hot_set *hot = &pool->hot;
	struct memsc_kring *ring;

	rcu_read_lock();
	ring = xa_load(&pool->rings, bit);
	if (ring && memsc_set_polled(ring, pool, true) && !is_hot(hot, ring) &&
	    refcount_inc_not_zero(&ring->refs))
		hot->rings[hot->count++] = (struct memsc_hot_ring){ .ring = ring };
	rcu_read_unlock();
}

static void collect_announcements(struct memsc_pool *pool)
{
	struct memsc_board *board = pool->board;
	unsigned long summary = xchg(&board->summary, 0);
	unsigned int word;

	for_each_set_bit(word, &summary, MEMSC_BOARD_WORDS)
		pool->hot.announced[word] |= xchg(&board->rings[word], 0);
}

/* Called between two rounds, so each hot ring has had its turn, and can make room. */
static noinline void admit_announced(struct memsc_pool *pool)
{
	struct memsc_hot_set *hot = &pool->hot;
	unsigned int bit = hot->next_announced;

	if (hot->count == MEMSC_HOT_RINGS)
		cool_all(pool);
	collect_announcements(pool);
	while (hot->count < MEMSC_HOT_RINGS) {
		bit = find_next_bit_wrap(hot->announced, MEMSC_BOARD_RINGS, bit);
		if (bit >= MEMSC_BOARD_RINGS)
			break;
		__clear_bit(bit, hot->announced);
		warm(pool, bit);
		hot->next_announced = (bit + 1) % MEMSC_BOARD_RINGS;
	}
	hot->backlog = bit < MEMSC_BOARD_RINGS;
}

static __always_inline bool must_stop(struct memsc_worker *worker)
{
	return unlikely(!memsc_worker_is_poller(worker) || memsc_worker_has_pending_work());
}

static noinline void serve_unordered(struct memsc_worker *worker, struct memsc_kring *ring)
{
	for (int i = 0; i < MEMSC_JOB_TURNS && !must_stop(worker) && memsc_unordered_waits(ring);
	     i++)
		memsc_jobs_run(worker, ring);
}

/* Returns the number of visits, from 1 to @limit. */
static __always_inline unsigned int serve_ring(struct memsc_worker *worker,
					       struct memsc_kring *ring, unsigned int limit)
{
	unsigned int visits = 1;

	memsc_worker_begin_calls(worker, ring);
	if (memsc_ordered_waits(ring))
		visits = memsc_ordered_serve(worker, ring, limit);
	if (memsc_unordered_waits(ring))
		serve_unordered(worker, ring);
	memsc_worker_end_calls(worker);

	/* Another poller may have cooled the ring while this worker held its stream. */
	if (unlikely(!memsc_worker_is_poller(worker))) {
		memsc_hand_back(ring);
		memsc_ring_put(ring);
	} else if (unlikely(READ_ONCE(ring->pool) != worker->pool)) {
		memsc_hand_back(ring);
	}
	return visits;
}

static noinline void serve_ready(struct memsc_worker *worker)
{
	memsc_worker_begin_calls(worker, NULL);
	for (int i = 0; i < MEMSC_JOB_TURNS && memsc_jobs_run(worker, NULL) && !must_stop(worker);
	     i++)
		;
	memsc_worker_end_calls(worker);
}

/* Cools the rings that have been quiet, have left, or are to leave. */
static noinline void age(struct memsc_pool *pool, u64 now, u64 poll_ns)
{
	for (unsigned int i = pool->hot.count; i--;) {
		struct memsc_hot_ring *hot = &pool->hot.rings[i];

		if (unlikely(READ_ONCE(pool->misplaced)))
			memsc_ring_ask_to_move(hot->ring, pool);
		if (READ_ONCE(hot->ring->pool) != pool || READ_ONCE(hot->ring->must_move) ||
		    (hot->active_at && now - hot->active_at >= poll_ns))
			memsc_ring_cool(pool, i);
		else if (!hot->active_at)
			hot->active_at = now;
	}
}

/* No grace for an owner, or a worker back from a blocking call, that is waiting for this core. */
static bool in_the_way(struct memsc_pool *pool, u64 idle_ns)
{
	if (single_task_running())
		return false;
	for (unsigned int i = 0; i < pool->hot.count; i++)
		if (READ_ONCE(pool->hot.rings[i].ring->shares_core))
			return true;
	if (idle_ns < MEMSC_GRACE_NS &&
	    READ_ONCE(pool->nr_workers) == READ_ONCE(pool->nr_spares) + 1)
		return false;
	return memsc_cores_contended();
}

/* A cpuset, a hotplug or the operator has taken the pool's core away, or has given the process one. */
static bool misplaced(struct memsc_pool *pool)
{
	if (pool->generation != memsc_cores_generation())
		return true;
	if (pool->cpu == MEMSC_NO_CORE)
		return cpumask_intersects(current->cpus_ptr, &memsc_cores);
	return pool->cpu != raw_smp_processor_id();
}

/* An owner whose ring stays hot never enters, so nothing else would notice that it has moved. */
static noinline void follow_owners(struct memsc_pool *pool, u64 now)
{
	pool->hot.followed_at = now;
	for (unsigned int i = 0; i < pool->hot.count; i++)
		memsc_follow_owner(pool->hot.rings[i].ring);
	if (pool->nr_cores > 1 && memsc_cores_has_owner(pool->cpu) &&
	    memsc_cores_any_free(pool->cpus))
		WRITE_ONCE(pool->misplaced, true);
}

/* With the window shut, a whole tick's rounds would cost a lone call as much again. */
static unsigned int rounds_to_tick(const struct memsc_hot_set *hot)
{
	return memsc_window_is_shut(&hot->window) ? 1 : TICK_ROUNDS;
}

static enum memsc_poll_end give_up(struct memsc_pool *pool, enum memsc_poll_end end)
{
	cool_all(pool);
	return end;
}

enum memsc_poll_end memsc_poll(struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;
	struct memsc_hot_set *hot = &pool->hot;
	unsigned int idle_rounds = hot->quiet_since ? TICK_ROUNDS : 0;
	unsigned int tick_rounds = rounds_to_tick(hot), rounds_left = tick_rounds;
	unsigned int i = hot->resume_at;
	u64 now, active_at = hot->quiet_since ?: local_clock();

	hot->quiet_since = 0;
	for (;; i = 0) {
		for (; i < hot->count; i++) {
			unsigned int more;

			if (!memsc_ring_has_work(hot->rings[i].ring))
				continue;
			hot->rings[i].active_at = 0;
			hot->resume_at = i + 1;
			hot->window.visits++;
			/* Each further visit counts as a round, or it would put off the next tick. */
			more = serve_ring(worker, hot->rings[i].ring, rounds_left) - 1;
			if (must_stop(worker))
				return MEMSC_POLL_AGAIN;
			hot->window.visits += more;
			rounds_left -= more;
			idle_rounds = 0;
		}
		if (!memsc_queue_empty(&pool->ready)) {
			hot->resume_at = 0;
			hot->window.visits++;
			serve_ready(worker);
			if (!memsc_worker_is_poller(worker))
				return MEMSC_POLL_AGAIN;
			idle_rounds = 0;
		}
		if (READ_ONCE(pool->board->summary) || hot->backlog) {
			admit_announced(pool);
			idle_rounds = 0;
		}
		if (unlikely(memsc_worker_has_pending_work())) {
			hot->resume_at = 0;
			hot->quiet_since = idle_rounds >= TICK_ROUNDS ? active_at : 0;
			return MEMSC_POLL_AGAIN;
		}
		if (++idle_rounds > EAGER_ROUNDS)
			cpu_relax();
		if (likely(--rounds_left))
			continue;

		hot->resume_at = 0;
		if (READ_ONCE(pool->closing))
			return MEMSC_POLL_AGAIN;
		if (unlikely(misplaced(pool)))
			WRITE_ONCE(pool->misplaced, true);
		memsc_cores_quiesce();
		now = local_clock();
		if (unlikely(now - hot->followed_at >= FOLLOW_NS))
			follow_owners(pool, now);
		age(pool, now, (u64)READ_ONCE(memsc_poll_us) * NSEC_PER_USEC);
		if (idle_rounds <= tick_rounds)
			active_at = now;
		else if (!memsc_window_is_open(&hot->window, !atomic_read(&pool->nr_full_polling),
					       active_at, now))
			return give_up(pool, MEMSC_POLL_QUIET);
		else if (in_the_way(pool, now - active_at))
			return give_up(pool, MEMSC_POLL_CROWDED);
		rounds_left = tick_rounds = rounds_to_tick(hot);
	}
}
