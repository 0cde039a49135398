// SPDX-License-Identifier: GPL-2.0
#include "unordered.h"

#include "chain.h"
#include "complete.h"
#include "direct.h"
#include "pool/pool.h"
#include "ring/notify.h"
#include "table.h"

/* Chains that are taken at a time, with interrupts off. */
#define TAKEN_AT_ONCE 16

/* A place in the stream. Other cores poll the ring's own, so that moves only once for a batch. */
struct position {
	struct memsc_entry *head;
	unsigned int slot;
	unsigned long taken;
};

static struct position position_of(const struct memsc_kring *ring)
{
	return (struct position){ ring->unordered.head, ring->unordered_slot, ring->taken };
}

static void move_to(struct memsc_kring *ring, struct position at)
{
	WRITE_ONCE(ring->unordered.head, at.head);
	ring->unordered_slot = at.slot;
	ring->taken = at.taken;
	WRITE_ONCE(ring->control->taken, at.taken);
}

static struct position behind(struct position at, struct memsc_chain chain,
			      const struct memsc_job_step *steps)
{
	return (struct position){ chain.next, steps[chain.count - 1].call.next, at.taken + 1 };
}

/* Ends the @chain at the head of the stream without running it. */
static noinline void bounce(struct memsc_kring *ring, struct memsc_chain chain,
			    const struct memsc_job_step *steps, enum memsc_bounce reason)
{
	struct position at = position_of(ring);
	unsigned int slot = at.slot;
	bool canceled;

	/* There is no telling where a broken chain ends, so the stream stays at its start. */
	if (chain.kind == MEMSC_CHAIN_BROKEN) {
		reason = MEMSC_BOUNCE_INVALID;
		chain.count = 1;
		at.taken++;
	} else {
		at = behind(at, chain, steps);
	}
	move_to(ring, at);
	/* Pairs with an owner that sets the cancel byte and then reads @taken. */
	smp_mb();
	/* A canceled chain has been promised that it will not run, not even as a trap. */
	canceled = READ_ONCE(steps->entry->cancel);
	/* The call after this one would take that for its turn, while the one before may still run. */
	canceled &= !(steps->call.flags & MEMSC_ENTRY_AFTER);
	for (unsigned int i = chain.count; i--;) {
		if (canceled) {
			memsc_entry_finish(steps[i].entry, MEMSC_CANCELED, MEMSC_CANCELED_EARLY);
		} else {
			memsc_stats_bounce(ring, steps[i].call.nr, reason);
			memsc_entry_finish(steps[i].entry, MEMSC_BOUNCED, reason);
		}
	}
	memsc_complete_mark(ring, BIT_WORD(slot), BIT_MASK(slot));
}

/* Bounces the head of the stream with no job to copy it into. False if nothing is posted. */
static noinline bool bounce_head(struct memsc_kring *ring, enum memsc_bounce reason)
{
	struct memsc_job_step steps[MEMSC_MAX_CHAIN];
	bool posted;

	spin_lock_irq(&ring->lock);
	posted = memsc_unordered_waits(ring);
	if (posted)
		bounce(ring, memsc_chain_copy(ring, ring->unordered.head, steps, ARRAY_SIZE(steps)),
		       steps, reason);
	spin_unlock_irq(&ring->lock);
	if (posted)
		memsc_notify(ring);
	return posted;
}

/* Bounces what is posted on a ring that has no workers. */
void memsc_unordered_dismiss(struct memsc_kring *ring, enum memsc_bounce reason)
{
	for (unsigned int i = 0; i < ring->slots && bounce_head(ring, reason); i++)
		cond_resched();
}

/* Where the call in @slot names its follower, or NULL if no such call is in flight. */
static struct memsc_job **follower_of(struct memsc_kring *ring, unsigned int slot)
{
	struct memsc_job *job = memsc_table_find(ring, slot);
	struct memsc_direct_call *call;
	struct memsc_direct *direct;

	if (job)
		return &job->follower;
	call = memsc_direct_find(ring, slot, &direct);
	return call ? &call->follower : NULL;
}

/* Puts @job behind the call in @slot, if that has not ended. Otherwise returns why @job bounces, or 0. */
static noinline enum memsc_bounce follow(struct memsc_kring *ring, struct memsc_job *job,
					 unsigned int slot)
{
	struct memsc_entry *entry = memsc_ring_entry(ring, slot);
	struct memsc_job **follower = entry ? follower_of(ring, slot) : NULL;
	unsigned int state;

	if (!entry || memsc_ring_is_batch(ring) || (follower && *follower))
		return MEMSC_BOUNCE_INVALID;
	if (follower) {
		*follower = job;
		job->follows = true;
		return 0;
	}
	/* Pairs with the owner's store at the end of a bounced call, for that call's effects. */
	state = smp_load_acquire(&entry->state);
	return state == MEMSC_BOUNCED || state >= MEMSC_STATE_USER ? MEMSC_BOUNCE_AFTER : 0;
}

/* The part of start_job() for a job with flags. Returns why it bounces, or 0. */
static enum memsc_bounce apply_flags(struct memsc_kring *ring, struct memsc_job *job)
{
	const struct memsc_entry *first = &job->steps[0].call;

	if (job->count > 1 && memsc_ring_is_batch(ring))
		return MEMSC_BOUNCE_CALL;
	if (first->flags & MEMSC_ENTRY_AFTER)
		return follow(ring, job, first->after);
	/* The timer waits for the ring's lock, and so for the rest of the job. */
	if (first->flags & MEMSC_ENTRY_DEADLINE)
		memsc_job_start_deadline(job);
	return 0;
}

/* Starts @job, which holds @count steps from @slot, or returns why not. From here on a cancel finds it. */
static __always_inline enum memsc_bounce start_job(struct memsc_kring *ring,
						   struct memsc_job_queue *queue,
						   struct memsc_job *job, unsigned int slot,
						   unsigned int count)
{
	memsc_job_init(job, queue, slot, count);
	if (unlikely(job->steps[0].call.flags)) {
		enum memsc_bounce reason = apply_flags(ring, job);

		if (reason)
			return reason;
	}
	hlist_add_head(&job->ring_node, memsc_job_bucket(ring, slot));
	return 0;
}

/* What one memsc_unordered_take() has done so far. */
struct batch {
	unsigned int ready; /* jobs that follow no other */
	unsigned int budget; /* chains that it may still take */
	bool bounced;
};

/* Only links that go round in a circle can have more calls in flight than there are slots. */
static unsigned int room_for_calls(const struct memsc_kring *ring)
{
	return READ_ONCE(ring->slots) - ring->nr_jobs;
}

static void count_taken(struct memsc_kring *ring, struct position at, unsigned int count)
{
	move_to(ring, at);
	ring->nr_free_jobs -= count;
	WRITE_ONCE(ring->nr_jobs, ring->nr_jobs + count);
}

/*
 * The direct calls that one of @cores takes. Shares shrink with the backlog, so that the cores finish
 * together. That is only a hint, and each entry is visited once for it.
 */
static unsigned int share_of_backlog(struct memsc_kring *ring, unsigned int cores)
{
	long known = ring->backlog_taken - ring->taken;
	struct memsc_entry *end = known > 0 ? ring->backlog_end : ring->unordered.head;
	unsigned int count = max(known, 0L);

	for (; count < MEMSC_SHARE * cores && memsc_entry_posted(end); count++) {
		struct memsc_entry *next = memsc_ring_entry(ring, READ_ONCE(end->next));

		if (!next || READ_ONCE(end->flags))
			break;
		end = next;
	}
	ring->backlog_end = end;
	ring->backlog_taken = ring->taken + count;
	return clamp(DIV_ROUND_UP(count, cores), 1U, (unsigned int)MEMSC_SHARE);
}

/* Copies the worker's share of the calls at the head that need no job. False if there are none. */
static bool take_direct(struct memsc_kring *ring, struct memsc_worker *worker)
{
	unsigned int cores = worker->pool->nr_cores, count;
	unsigned int share = cores > 1 ? share_of_backlog(ring, cores) : MEMSC_SHARE;
	unsigned int most = min3(share, ring->nr_free_jobs, room_for_calls(ring));
	struct memsc_direct *direct = &worker->direct;
	struct position at = position_of(ring);

	for (count = 0; count < most && memsc_entry_posted(at.head); count++) {
		struct memsc_direct_call *call = &direct->calls[count];
		struct memsc_entry *next;

		memsc_entry_copy(&call->call, at.head);
		next = memsc_ring_entry(ring, call->call.next);
		if (unlikely(call->call.flags || call->call.nr >= MEMSC_NR_CALLS || !next ||
			     next == at.head))
			break;
		call->entry = at.head;
		call->slot = at.slot;
		call->follower = NULL;
		at = (struct position){ next, call->call.next, at.taken + 1 };
	}
	if (!count)
		return false;
	count_taken(ring, at, count);
	WRITE_ONCE(direct->ring, ring);
	direct->count = count;
	direct->at = 0;
	direct->disturbed = false;
	direct->uses_pool = false;
	hlist_add_head(&direct->ring_node, &ring->direct);
	return true;
}

/*
 * Copies chains into the ring's free jobs, starts them, and appends those that are ready to @jobs.
 * Returns 0, or the number of steps for which the next chain needs a new job.
 */
static unsigned int take_chains(struct memsc_kring *ring, struct memsc_job_queue *queue,
				struct list_head *jobs, struct batch *batch)
{
	struct list_head *node = ring->free_jobs.next; /* the jobs before it have been started */
	struct position at = position_of(ring);
	unsigned int most = room_for_calls(ring), count = 0, lacked = 0;
	LIST_HEAD(started);

	for (; batch->budget && memsc_entry_posted(at.head); batch->budget--) {
		struct memsc_job *job = list_entry(node, struct memsc_job, waiter.node);
		enum memsc_bounce reason = MEMSC_BOUNCE_INVALID;
		struct memsc_chain chain;

		if (unlikely(count == ring->nr_free_jobs)) {
			lacked = READ_ONCE(at.head->flags) & MEMSC_ENTRY_LINK ? 2 : 1;
			break;
		}
		chain = memsc_chain_copy(ring, at.head, job->steps, job->room);
		if (unlikely(chain.kind == MEMSC_CHAIN_NO_ROOM)) {
			lacked = chain.count + 1;
			break;
		}
		if (likely(chain.kind == MEMSC_CHAIN_VALID && count < most))
			reason = start_job(ring, queue, job, at.slot, chain.count);
		if (unlikely(reason)) {
			move_to(ring, at);
			bounce(ring, chain, job->steps, reason);
			at = position_of(ring);
			batch->bounced = true;
			continue;
		}
		at = behind(at, chain, job->steps);
		node = node->next;
		count++;
		if (unlikely(job->follows))
			list_del(&job->waiter.node);
		else
			batch->ready++;
	}
	if (!count)
		return lacked;
	count_taken(ring, at, count);
	list_cut_before(&started, &ring->free_jobs, node);
	list_splice_tail(&started, jobs);
	if (ring->pool)
		atomic_add(count, &ring->pool->users);
	return lacked;
}

static bool is_served_by(const struct memsc_kring *ring, const struct memsc_job_queue *queue)
{
	if (ring->dead)
		return false;
	return memsc_ring_is_batch(ring) || (ring->pool && queue == &ring->pool->ready);
}

/* How many jobs a worker hands over if it leaves a backlog. Each brings a runner to the ring. */
static unsigned int runners_wanted(struct memsc_kring *ring, struct memsc_worker *worker)
{
	struct memsc_pool *pool = worker->pool;
	int missing = pool->nr_cores - 1 - atomic_read(&ring->nr_runners);

	if (missing <= 0 || !memsc_queue_empty(&pool->ready) ||
	    (!memsc_worker_is_poller(worker) && list_empty(&pool->idle_runners)))
		return 0;
	return min(missing, TAKEN_AT_ONCE);
}

static bool head_has_flags(const struct memsc_kring *ring)
{
	return READ_ONCE(READ_ONCE(ring->unordered.head)->flags);
}

/*
 * Takes some calls off the stream for @worker, which is NULL on a batch ring. Those at the head may
 * become its direct calls. Appends the jobs that can start to the list @jobs, and returns their
 * number. Each job is a user of the ring's pool, if the ring has one.
 */
unsigned int memsc_unordered_take(struct memsc_kring *ring, struct memsc_worker *worker,
				  struct list_head *jobs)
{
	struct memsc_job_queue *queue = worker ? &worker->pool->ready : &ring->ready;
	struct batch batch = { .budget = TAKEN_AT_ONCE };
	bool direct = worker && !head_has_flags(ring), for_runners = false;
	unsigned long taken;

	/* A direct call may need a job where none can be allocated. */
	for (int free = READ_ONCE(ring->nr_free_jobs); direct && free < MEMSC_SHARE; free++)
		memsc_table_grow(ring, 1);
	/* A worker does not queue up behind another, whose jobs it can share. It looks again. */
	if (direct || !worker)
		spin_lock_irq(&ring->lock);
	else if (!spin_trylock_irq(&ring->lock))
		return 0;
	taken = ring->taken;
	ring->queued = ring->queued && !memsc_queue_empty(queue);
	if (direct && !ring->queued && is_served_by(ring, queue) && take_direct(ring, worker)) {
		if (!memsc_unordered_waits(ring)) {
			batch.budget = 0;
		} else if (!head_has_flags(ring)) {
			batch.budget = runners_wanted(ring, worker);
			for_runners = true;
		}
	}
	while (batch.budget && is_served_by(ring, queue)) {
		unsigned int lacked = take_chains(ring, queue, jobs, &batch);

		if (likely(!lacked))
			break;
		/* Any job that is free has proved too small. */
		memsc_table_shrink(ring);
		spin_unlock_irq(&ring->lock);
		if (!memsc_table_grow(ring, lacked)) {
			bounce_head(ring, MEMSC_BOUNCE_NO_WORKER);
			batch.budget = 0;
		}
		spin_lock_irq(&ring->lock);
	}
	if (batch.ready && !for_runners)
		ring->queued = true;
	if (ring->taken != taken)
		memsc_stats_batch(&ring->unordered);
	spin_unlock_irq(&ring->lock);
	if (unlikely(batch.bounced))
		memsc_notify(ring);
	return batch.ready;
}
