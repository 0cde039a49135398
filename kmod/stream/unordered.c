// SPDX-License-Identifier: GPL-2.0
#include "unordered.h"

#include <linux/slab.h>

#include "job.h"
#include "pool/pool.h"
#include "ring/notify.h"

/* Chains that are taken at a time, with interrupts off. */
#define TAKEN_AT_ONCE 16
/* The most completed jobs that a ring keeps for reuse. */
#define FREE_JOBS 256

/* The entries at the head of the stream, when they cannot simply be started: one, or a chain's steps. */
struct chain {
	unsigned int count;
	bool valid;
	/* The last is where the stream goes on. */
	u16 slots[MEMSC_MAX_CHAIN + 1];
	struct memsc_entry *entries[MEMSC_MAX_CHAIN + 1];
};

/* For a slot that memsc_ring_entry() has found. */
static struct hlist_head *bucket(struct memsc_kring *ring, unsigned int slot)
{
	if (slot >= MEMSC_FIRST_SLOTS)
		return &ring->more_jobs[slot % MEMSC_MORE_JOB_BUCKETS];
	return &ring->jobs[slot % MEMSC_JOB_BUCKETS];
}

static struct memsc_job *find_job(struct memsc_kring *ring, unsigned int slot)
{
	struct memsc_job *job;

	hlist_for_each_entry(job, bucket(ring, slot), ring_node)
		if (job->slot == slot)
			break;
	return job;
}

static bool holds(const struct chain *chain, unsigned int slot)
{
	for (unsigned int i = 0; i < chain->count; i++)
		if (chain->slots[i] == slot)
			return true;
	return false;
}

/* Follows the links. False if nothing is posted. */
static bool find_chain(struct memsc_kring *ring, struct chain *chain)
{
	struct memsc_entry *entry = ring->unordered.head;

	chain->count = 0;
	chain->slots[0] = ring->unordered_slot;
	chain->entries[0] = entry;
	while (chain->count < MEMSC_MAX_CHAIN && memsc_entry_posted(entry)) {
		bool linked = READ_ONCE(entry->flags) & MEMSC_ENTRY_LINK;
		unsigned int next = READ_ONCE(entry->next);

		chain->count++;
		entry = memsc_ring_entry(ring, next);
		if (!entry || holds(chain, next))
			break;
		chain->slots[chain->count] = next;
		chain->entries[chain->count] = entry;
		if (!linked) {
			chain->valid = true;
			return true;
		}
	}
	if (!chain->count)
		return false;
	/* There is no telling where a broken chain ends, so the stream stays at its start. */
	chain->valid = false;
	chain->count = 1;
	chain->slots[1] = chain->slots[0];
	chain->entries[1] = chain->entries[0];
	return true;
}

static void move_to(struct memsc_kring *ring, unsigned int slot, struct memsc_entry *entry)
{
	ring->unordered_slot = slot;
	WRITE_ONCE(ring->unordered.head, entry);
	WRITE_ONCE(ring->control->taken, ++ring->taken);
}

/* The owner takes the summary, then the word, then reads the states. Each barrier keeps that order. */
static void mark_done(struct memsc_kring *ring, unsigned int word, unsigned long bits)
{
	/* After the states. */
	smp_mb__before_atomic();
	atomic_long_or(bits, (atomic_long_t *)&ring->done[word]);
	/* After the word. */
	smp_mb__after_atomic();
	set_bit(word, (unsigned long *)ring->control->done_summary);
}

static void bounce(struct memsc_kring *ring, const struct chain *chain, enum memsc_bounce reason)
{
	bool canceled;

	move_to(ring, chain->slots[chain->count], chain->entries[chain->count]);
	/* Pairs with an owner that sets the cancel byte and then reads @taken. */
	smp_mb();
	/* A canceled chain has been promised that it will not run, not even as a trap. */
	canceled = READ_ONCE(chain->entries[0]->cancel);
	/* The call after this one would take that for its turn, while the one before may still run. */
	canceled &= !(READ_ONCE(chain->entries[0]->flags) & MEMSC_ENTRY_AFTER);
	for (unsigned int i = chain->count; i--;) {
		if (canceled) {
			memsc_entry_finish(chain->entries[i], MEMSC_CANCELED, MEMSC_CANCELED_EARLY);
		} else {
			memsc_stats_bounce(ring, READ_ONCE(chain->entries[i]->nr), reason);
			memsc_entry_finish(chain->entries[i], MEMSC_BOUNCED, reason);
		}
	}
	mark_done(ring, BIT_WORD(chain->slots[0]), BIT_MASK(chain->slots[0]));
}

/* False if nothing is posted. */
static noinline bool bounce_head(struct memsc_kring *ring, enum memsc_bounce reason)
{
	struct chain chain;
	bool found;

	spin_lock_irq(&ring->lock);
	found = find_chain(ring, &chain);
	if (found)
		bounce(ring, &chain, chain.valid ? reason : MEMSC_BOUNCE_INVALID);
	spin_unlock_irq(&ring->lock);
	if (found)
		memsc_notify(ring);
	return found;
}

/* Bounces what is posted on a ring that has no workers. */
void memsc_unordered_dismiss(struct memsc_kring *ring, enum memsc_bounce reason)
{
	for (unsigned int i = 0; i < ring->slots && bounce_head(ring, reason); i++)
		cond_resched();
}

static struct memsc_job *take_free_job(struct memsc_kring *ring)
{
	struct memsc_job *job = memsc_job_first(&ring->free_jobs);

	if (job) {
		list_del(&job->waiter.node);
		ring->nr_free_jobs--;
	}
	return job;
}

/* Keeps a list of @count jobs for reuse, or frees them. */
static void recycle(struct memsc_kring *ring, struct list_head *jobs, unsigned int count)
{
	lockdep_assert_held(&ring->lock);

	list_splice(jobs, &ring->free_jobs);
	ring->nr_free_jobs += count;
	while (unlikely(ring->nr_free_jobs > (ring->dead ? 0 : FREE_JOBS)))
		kfree(take_free_job(ring));
}

/* Allocates a job of that many steps for the head of the stream, or else bounces the head. */
static noinline bool add_free_job(struct memsc_kring *ring, unsigned int steps)
{
	size_t size = memsc_job_size(steps);
	struct memsc_job *job = kmalloc(size, GFP_KERNEL_ACCOUNT);
	LIST_HEAD(jobs);

	if (!job) {
		bounce_head(ring, MEMSC_BOUNCE_NO_WORKER);
		return false;
	}
	job->room = min_t(size_t, (size - sizeof(*job)) / sizeof(*job->steps), MEMSC_MAX_CHAIN);
	/* A job that has ended leaves these so. */
	job->thread = NULL;
	job->program = NULL;
	job->files.watches = NULL;
	list_add(&job->waiter.node, &jobs);
	spin_lock_irq(&ring->lock);
	recycle(ring, &jobs, 1);
	spin_unlock_irq(&ring->lock);
	return true;
}

static bool shot_is_valid(const struct memsc_entry *call)
{
	const u64 *args = call->args;

	if (call->nr == __NR_accept4)
		return !args[1] && !args[2] && args[5] && args[5] <= MEMSC_MAX_ACCEPTED;
	return call->nr == __NR_recvfrom && !(args[3] & ~MSG_DONTWAIT) && !args[4] &&
	       args[5] <= MEMSC_POOL_BUFFERS;
}

static bool step_is_valid(const struct memsc_entry *call, unsigned int index)
{
	unsigned int flags = call->flags & ~MEMSC_ENTRY_KEYS_MASK;

	if (flags == MEMSC_ENTRY_SHOT)
		return !index && shot_is_valid(call);
	if (flags == MEMSC_ENTRY_AFTER)
		return !index && call->after < MEMSC_MAX_SLOTS;
	if ((call->flags & ~MEMSC_UNORDERED_FLAGS) ||
	    (index && (call->flags & MEMSC_ENTRY_DEADLINE)))
		return false;
	for (int arg = 0; (call->flags & MEMSC_ENTRY_REFS) >> arg; arg++)
		if ((call->flags & MEMSC_ENTRY_REF(arg)) && call->args[arg] >= index)
			return false;
	return true;
}

/*
 * Copies the posted entry at the head of the stream into @job, with the rest of its chain. Returns the
 * entry after them, or NULL if they are malformed or do not fit.
 */
static struct memsc_entry *copy_steps(struct memsc_kring *ring, struct memsc_job *job)
{
	struct memsc_entry *entry = ring->unordered.head;
	struct memsc_job_step *step = job->steps;

	for (job->count = 1;; job->count++, step++) {
		step->entry = entry;
		memsc_entry_copy(&step->call, entry);
		entry = memsc_ring_entry(ring, step->call.next);
		for (const struct memsc_job_step *seen = job->steps; seen <= step; seen++)
			if (unlikely(seen->entry == entry))
				return NULL;
		if (likely(!step->call.flags))
			return entry;
		if (!step_is_valid(&step->call, job->count - 1))
			return NULL;
		if (!(step->call.flags & MEMSC_ENTRY_LINK))
			return entry;
		if (!entry || !memsc_entry_posted(entry) || job->count == job->room)
			return NULL;
	}
}

/* Puts @job behind the one in @slot, if that has not ended. Otherwise returns why @job bounces, or 0. */
static enum memsc_bounce follow(struct memsc_kring *ring, struct memsc_job *job, unsigned int slot)
{
	struct memsc_entry *entry = memsc_ring_entry(ring, slot);
	struct memsc_job *before = entry ? find_job(ring, slot) : NULL;
	unsigned int state;

	if (!entry || memsc_ring_is_batch(ring) || (before && before->follower))
		return MEMSC_BOUNCE_INVALID;
	if (before) {
		before->follower = job;
		job->follows = true;
		return 0;
	}
	/* Pairs with the owner's store at the end of a bounced call, for that call's effects. */
	state = smp_load_acquire(&entry->state);
	return state == MEMSC_BOUNCED || state >= MEMSC_STATE_USER ? MEMSC_BOUNCE_AFTER : 0;
}

/* Until now the follower has looked as if it were woken, so that no stop has put it on its queue. */
static void start_follower(struct memsc_job *job)
{
	struct memsc_job *follower = job->follower;

	follower->follows = false;
	if (job->bounce)
		follower->bounce = MEMSC_BOUNCE_AFTER;
	/* memsc_unordered_abort() may have cut @job short, and not have come to the follower yet. */
	if (job->waiter.ring->dead)
		WRITE_ONCE(follower->stop, MEMSC_STOP_ABORT);
	atomic_set(&follower->waiter.state, MEMSC_WAITER_ASLEEP);
	memsc_waiter_wake(&follower->waiter);
}

/* Makes @job the one for the head of the stream, or returns why not. From here on a cancel finds it. */
static enum memsc_bounce start_job(struct memsc_kring *ring, struct memsc_job_queue *queue,
				   struct memsc_job *job)
{
	struct memsc_entry *next = copy_steps(ring, job);

	/* Only links that go round in a circle can start more jobs than there are slots. */
	if (unlikely(!next || ring->nr_jobs >= READ_ONCE(ring->slots)))
		return MEMSC_BOUNCE_INVALID;
	if (job->count > 1 && memsc_ring_is_batch(ring))
		return MEMSC_BOUNCE_CALL;
	job->follower = NULL;
	job->follows = false;
	if (job->steps[0].call.flags & MEMSC_ENTRY_AFTER) {
		enum memsc_bounce reason = follow(ring, job, job->steps[0].call.after);

		if (reason)
			return reason;
	}
	job->waiter.ring = ring;
	job->waiter.queue = queue;
	atomic_set(&job->waiter.state, MEMSC_WAITER_WOKEN);
	job->slot = ring->unordered_slot;
	job->stop = MEMSC_STOP_NONE;
	job->bounce = 0;
	job->at = 0;
	job->served = 0;
	job->started = false;
	job->cleaning = false;
	job->failed = false;
	job->has_deadline = false;
	hlist_add_head(&job->ring_node, bucket(ring, job->slot));
	WRITE_ONCE(ring->nr_jobs, ring->nr_jobs + 1);
	move_to(ring, job->steps[job->count - 1].call.next, next);
	if (unlikely(job->steps[0].call.flags & MEMSC_ENTRY_DEADLINE))
		memsc_job_start_deadline(job);
	return 0;
}

/*
 * For a head that @job, which may be NULL, has not started. Returns the number of its steps if it needs
 * a larger job. Otherwise it bounces.
 */
static noinline unsigned int refuse(struct memsc_kring *ring, struct memsc_job *job,
				    enum memsc_bounce reason)
{
	struct chain chain;

	if (!find_chain(ring, &chain))
		return 0;
	if (!job || chain.count > job->room)
		return chain.count;
	bounce(ring, &chain, reason);
	return 0;
}

static bool is_served_by(const struct memsc_kring *ring, const struct memsc_job_queue *queue)
{
	if (ring->dead)
		return false;
	return memsc_ring_is_batch(ring) || (ring->pool && queue == &ring->pool->ready);
}

/*
 * Takes some chains off the stream for whoever serves @queue, appends the jobs that can start to the
 * list @jobs, and returns their number. Each job is a user of the ring's pool, if the ring has one.
 */
unsigned int memsc_unordered_take(struct memsc_kring *ring, struct memsc_job_queue *queue,
				  struct list_head *jobs)
{
	unsigned int count = 0, taken = 0, budget = TAKEN_AT_ONCE;
	unsigned int lacked = 0; /* steps, for which there is no job */
	bool bounced = false;

	do {
		struct list_head *node;
		unsigned int before = taken;
		LIST_HEAD(started);

		/* A worker does not queue up behind another, whose jobs it can share. It looks again. */
		if (lacked || memsc_ring_is_batch(ring))
			spin_lock_irq(&ring->lock);
		else if (!spin_trylock_irq(&ring->lock))
			break;
		lacked = 0;
		budget = is_served_by(ring, queue) ? budget : 0;
		/* The jobs before @node have been started. */
		for (node = ring->free_jobs.next; budget && memsc_unordered_waits(ring); budget--) {
			struct memsc_job *job = list_entry(node, struct memsc_job, waiter.node);
			bool any = node != &ring->free_jobs;
			enum memsc_bounce reason =
				any ? start_job(ring, queue, job) : MEMSC_BOUNCE_NO_WORKER;

			if (unlikely(reason)) {
				lacked = refuse(ring, any ? job : NULL, reason);
				if (lacked)
					break;
				bounced = true;
				continue;
			}
			node = node->next;
			if (job->follows)
				list_del(&job->waiter.node);
			else
				count++;
			taken++;
		}
		list_cut_before(&started, &ring->free_jobs, node);
		list_splice_tail(&started, jobs);
		ring->nr_free_jobs -= taken - before;
		if (unlikely(lacked))
			kfree(take_free_job(ring));
		if (taken > before && ring->pool)
			atomic_add(taken - before, &ring->pool->users);
		if (taken && !before)
			memsc_stats_batch(&ring->unordered);
		spin_unlock_irq(&ring->lock);
	} while (unlikely(lacked) && add_free_job(ring, lacked));
	if (unlikely(bounced))
		memsc_notify(ring);
	return count;
}

static void count_served(struct memsc_kring *ring, unsigned int calls)
{
	lockdep_assert_held(&ring->lock);

	ring->unordered.served += calls;
	WRITE_ONCE(ring->control->served[MEMSC_UNORDERED], ring->unordered.served);
}

/* For the calls of a job that may never end. */
void memsc_unordered_count(struct memsc_kring *ring, unsigned int calls)
{
	spin_lock_irq(&ring->lock);
	count_served(ring, calls);
	spin_unlock_irq(&ring->lock);
}

/* Completes the jobs at the front of the list that belong to @ring, and returns their number. */
static unsigned int complete_on(struct memsc_kring *ring, struct list_head *jobs)
{
	unsigned int count = 0, word = 0;
	unsigned long bits = 0;
	struct memsc_job *job;
	LIST_HEAD(done);
	bool last;

	spin_lock_irq(&ring->lock);
	list_for_each_entry(job, jobs, waiter.node) {
		if (job->waiter.ring != ring)
			break;
		if (bits && BIT_WORD(job->slot) != word) {
			mark_done(ring, word, bits);
			bits = 0;
		}
		word = BIT_WORD(job->slot);
		bits |= BIT_MASK(job->slot);
		hlist_del(&job->ring_node);
		WRITE_ONCE(ring->nr_jobs, ring->nr_jobs - 1);
		count_served(ring, job->served);
		for (struct memsc_job_step *step = job->steps + job->count; step-- > job->steps;)
			memsc_entry_finish(step->entry, step->call.state, step->call.result);
		if (job->follower)
			start_follower(job);
		count++;
	}
	mark_done(ring, word, bits);
	list_cut_before(&done, jobs, &job->waiter.node);
	recycle(ring, &done, count);
	last = ring->held_by_jobs && !ring->nr_jobs;
	spin_unlock_irq(&ring->lock);
	memsc_notify(ring);
	if (unlikely(last))
		memsc_ring_put(ring);
	return count;
}

/* Publishes the results of a list of jobs that have ended, and frees them. Returns their number. */
unsigned int memsc_unordered_complete(struct list_head *jobs)
{
	unsigned int count = 0;

	/* A ring may lose its last reference with its jobs, but is freed only after a grace period. */
	rcu_read_lock();
	while (!list_empty(jobs))
		count += complete_on(memsc_job_first(jobs)->waiter.ring, jobs);
	rcu_read_unlock();
	return count;
}

/* Makes the slot's job end as soon as it can. False if there is none, or it has yet to start and never will. */
bool memsc_unordered_cancel(struct memsc_kring *ring, unsigned int slot)
{
	struct memsc_job *job;
	bool running;

	if (!ring->jobs || !memsc_ring_entry(ring, slot))
		return false;
	spin_lock_irq(&ring->lock);
	job = find_job(ring, slot);
	if (job)
		memsc_job_stop(job, MEMSC_STOP_CANCEL);
	running = job && !job->follows;
	spin_unlock_irq(&ring->lock);
	return running;
}

static void abort_all(struct memsc_kring *ring, struct hlist_head *buckets, unsigned int count)
{
	for (unsigned int i = 0; buckets && i < count; i++) {
		struct memsc_job *job;

		if (hlist_empty(&buckets[i]))
			continue;
		spin_lock_irq(&ring->lock);
		hlist_for_each_entry(job, &buckets[i], ring_node)
			memsc_job_stop(job, MEMSC_STOP_ABORT);
		spin_unlock_irq(&ring->lock);
	}
}

/* For a ring that has just died. Its jobs have relied on its life, and now get one reference. */
void memsc_unordered_abort(struct memsc_kring *ring)
{
	spin_lock_irq(&ring->lock);
	ring->held_by_jobs = ring->nr_jobs;
	if (ring->held_by_jobs)
		memsc_ring_get(ring);
	while (ring->nr_free_jobs)
		kfree(take_free_job(ring));
	spin_unlock_irq(&ring->lock);
	abort_all(ring, ring->jobs, MEMSC_JOB_BUCKETS);
	abort_all(ring, READ_ONCE(ring->more_jobs), MEMSC_MORE_JOB_BUCKETS);
}
