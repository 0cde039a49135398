// SPDX-License-Identifier: GPL-2.0
#include "ring.h"

#include <linux/eventfd.h>
#include <linux/hashtable.h>
#include <linux/sched/task.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "call/keys.h"
#include "core/cores.h"
#include "core/process.h"
#include "notify.h"
#include "pool/attach.h"
#include "stream/batch.h"
#include "stream/job.h"
#include "stream/ordered.h"
#include "stream/unordered.h"

static_assert(sizeof(struct memsc_entry) == 64);
static_assert(sizeof(struct memsc_control) <= PAGE_SIZE);

/* The live rings, keyed by owner, and the shared ones again by shared_key(). Readers use RCU. */
static DEFINE_HASHTABLE(owned, 12);
static DEFINE_HASHTABLE(shared, 10);
static DEFINE_SPINLOCK(owned_lock);

/* The last reference may go in any context. */
static struct workqueue_struct *release_queue;

/* The head of a stream that a ring does not have. */
static struct memsc_entry never_posted __ro_after_init;

int __init memsc_rings_init(void)
{
	release_queue = alloc_workqueue("memsc", WQ_UNBOUND, 0);
	return release_queue ? 0 : -ENOMEM;
}

void memsc_rings_exit(void)
{
	rcu_barrier();
	destroy_workqueue(release_queue);
}

static void free_ring(struct memsc_ring *ring)
{
	for (unsigned int page = 0; page < ring->slots / MEMSC_PAGE_SLOTS; page++)
		free_page((unsigned long)ring->pages[page]);
	if (ring->pages != ring->first_pages)
		kvfree(ring->pages);
	kfree(ring->jobs);
	kvfree(ring->more_jobs);
	memsc_job_forget_old(&ring->old_jobs);
	if (ring->done)
		free_pages_exact(ring->done, MEMSC_DONE_SIZE);
	free_page((unsigned long)ring->control);
	if (ring->eventfd)
		eventfd_ctx_put(ring->eventfd);
	if (ring->process)
		memsc_process_put(ring->process);
	memsc_quota_refund(&ring->memory);
	put_task_struct(ring->owner);
	kfree(ring);
}

static void release(struct work_struct *work)
{
	free_ring(container_of(to_rcu_work(work), struct memsc_ring, release));
}

void memsc_ring_put(struct memsc_ring *ring)
{
	if (refcount_dec_and_test(&ring->refs))
		queue_rcu_work(release_queue, &ring->release);
}

/* The most that the ring can pin with that many slots, which includes a longest chain in each. */
static int reserve_memory(struct memsc_ring *ring, unsigned int slots)
{
	size_t slot = sizeof(struct memsc_entry);
	size_t bytes = sizeof(*ring) + 2 * PAGE_SIZE +
		       ring->max_slots / MEMSC_PAGE_SLOTS * sizeof(*ring->pages);

	if (ring->flags & MEMSC_RING_UNORDERED) {
		slot += roundup_pow_of_two(sizeof(struct memsc_job) +
					   MEMSC_MAX_CHAIN * sizeof(struct memsc_step));
		slot += memsc_watches_size(MEMSC_RESERVED_WATCHES);
		bytes += MEMSC_DONE_SIZE + MEMSC_JOB_BUCKETS * sizeof(*ring->jobs);
		if (slots > MEMSC_FIRST_SLOTS)
			bytes += MEMSC_MORE_JOB_BUCKETS * sizeof(*ring->more_jobs);
	}
	bytes += round_up(slots, MEMSC_PAGE_SLOTS) * slot;
	return memsc_quota_raise(&ring->memory, MEMSC_QUOTA_KILOBYTES, DIV_ROUND_UP(bytes, SZ_1K));
}

/* Few rings outgrow their first table. That stays valid for whoever is still reading it. */
static int widen_table(struct memsc_ring *ring, unsigned int slots)
{
	struct memsc_entry **pages;

	if (slots <= ARRAY_SIZE(ring->first_pages) * MEMSC_PAGE_SLOTS ||
	    ring->pages != ring->first_pages)
		return 0;
	pages = kvcalloc(ring->max_slots / MEMSC_PAGE_SLOTS, sizeof(*pages), GFP_KERNEL_ACCOUNT);
	if (!pages)
		return -ENOMEM;
	memcpy(pages, ring->first_pages, sizeof(ring->first_pages));
	/* Pairs with the dependent load in memsc_ring_entry(). */
	smp_store_release(&ring->pages, pages);
	return 0;
}

static int add_buckets(struct memsc_ring *ring, unsigned int slots)
{
	if (slots <= MEMSC_FIRST_SLOTS || !(ring->flags & MEMSC_RING_UNORDERED) || ring->more_jobs)
		return 0;
	WRITE_ONCE(ring->more_jobs,
		   kvcalloc(MEMSC_MORE_JOB_BUCKETS, sizeof(*ring->more_jobs), GFP_KERNEL_ACCOUNT));
	return ring->more_jobs ? 0 : -ENOMEM;
}

static int add_slots(struct memsc_ring *ring, unsigned int slots)
{
	int error = reserve_memory(ring, slots)	     ?:
			    widen_table(ring, slots) ?:
						       add_buckets(ring, slots);

	if (error)
		return error;
	while (ring->slots < slots) {
		void *page = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT);

		if (!page)
			return -ENOMEM;
		ring->pages[ring->slots / MEMSC_PAGE_SLOTS] = page;
		/* Pairs with memsc_ring_entry(). */
		smp_store_release(&ring->slots, ring->slots + MEMSC_PAGE_SLOTS);
	}
	return ring->slots;
}

/* Returns the number of slots, or -errno. */
int memsc_ring_grow(struct memsc_ring *ring, unsigned int slots)
{
	int result;

	if (slots > ring->max_slots)
		return -EINVAL;
	if (mutex_lock_killable(&ring->growing))
		return -EINTR;
	result = add_slots(ring, slots);
	mutex_unlock(&ring->growing);
	return result;
}

static bool allocate_parts(struct memsc_ring *ring, unsigned int slots)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT;

	ring->process = memsc_process_get();
	ring->control = (void *)get_zeroed_page(gfp);
	ring->pages = ring->first_pages;
	if (!ring->process || !ring->control || add_slots(ring, slots) < 0)
		return false;
	if (!(ring->flags & MEMSC_RING_UNORDERED))
		return true;
	ring->done = alloc_pages_exact(MEMSC_DONE_SIZE, gfp | __GFP_ZERO);
	ring->jobs = kcalloc(MEMSC_JOB_BUCKETS, sizeof(*ring->jobs), gfp);
	return ring->done && ring->jobs;
}

static unsigned int count_owned(void)
{
	struct memsc_ring *ring;
	unsigned int count = 0;

	hash_for_each_possible(owned, ring, owner_node, (unsigned long)current)
		count += ring->owner == current;
	return count;
}

static unsigned long shared_key(u32 id)
{
	return (unsigned long)current->mm + id;
}

static int enlist(struct memsc_ring *ring)
{
	struct memsc_process *process = ring->process;
	int error = -ENOSPC;

	spin_lock(&owned_lock);
	spin_lock(&process->lock);
	if (process->nr_rings < MEMSC_PROCESS_RINGS && process->last_id < U32_MAX &&
	    count_owned() < MEMSC_THREAD_RINGS) {
		ring->id = ++process->last_id;
		ring->control->id = ring->id;
		process->nr_rings++;
		list_add(&ring->process_node, &process->rings);
		hash_add_rcu(owned, &ring->owner_node, (unsigned long)current);
		if (ring->flags & MEMSC_RING_SHARED)
			hash_add_rcu(shared, &ring->shared_node, shared_key(ring->id));
		error = 0;
	}
	spin_unlock(&process->lock);
	spin_unlock(&owned_lock);
	return error;
}

/* Makes a ring for the calling thread, and returns it with a reference. */
struct memsc_ring *memsc_ring_create(unsigned int flags, unsigned int slots)
{
	struct memsc_ring *ring = kzalloc(sizeof(*ring), GFP_KERNEL_ACCOUNT);
	bool unordered = flags & MEMSC_RING_UNORDERED;
	int error = -ENOMEM;

	if (!ring)
		return ERR_PTR(error);
	slots = round_up(max(slots, 1U), MEMSC_PAGE_SLOTS);
	ring->flags = flags;
	ring->max_slots = unordered ? MEMSC_MAX_SLOTS : slots;
	ring->owner = get_task_struct(current);
	ring->owner_cpu = MEMSC_NO_CORE;
	spin_lock_init(&ring->lock);
	mutex_init(&ring->growing);
	init_waitqueue_head(&ring->sleepers);
	spin_lock_init(&ring->batch_lock);
	INIT_LIST_HEAD(&ring->runnable);
	memsc_job_cache_init(&ring->old_jobs);
	refcount_set(&ring->refs, 2);
	INIT_RCU_WORK(&ring->release, release);
	error = memsc_quota_raise(&ring->place, MEMSC_QUOTA_RINGS, 1);
	if (!error)
		error = reserve_memory(ring, slots);
	if (!error && !allocate_parts(ring, slots))
		error = -ENOMEM;
	if (error)
		goto fail;

	memsc_keys_init_ring(ring);
	ring->control->needs = MEMSC_NEED_ENTER;
	ring->control->core = MEMSC_NO_CORE;
	ring->ordered.head = memsc_ring_entry(ring, MEMSC_ORDERED);
	if (flags & MEMSC_RING_SHARED) {
		ring->ordered.head = &never_posted;
		atomic_set(&ring->attention, MEMSC_ATTEND_SHARED);
	}
	ring->unordered.head = unordered ? memsc_ring_entry(ring, MEMSC_UNORDERED) : &never_posted;
	ring->unordered_slot = MEMSC_UNORDERED;
	ring->next_head = ring->ordered.head;
	ring->wait_entry = ring->ordered.head;
	error = enlist(ring);
	if (error)
		goto fail;
	return ring;

fail:
	memsc_quota_refund(&ring->place);
	free_ring(ring);
	return ERR_PTR(error);
}

/* The calling thread's live ring with the lowest id above @after, with a reference, or NULL. */
struct memsc_ring *memsc_ring_next_owned(u32 after)
{
	struct memsc_ring *ring, *next;

	rcu_read_lock();
	do {
		next = NULL;
		hash_for_each_possible_rcu(owned, ring, owner_node, (unsigned long)current)
			if (ring->owner == current && ring->process->mm == current->mm &&
			    ring->id > after && (!next || ring->id < next->id))
				next = ring;
	} while (next && !refcount_inc_not_zero(&next->refs));
	rcu_read_unlock();
	return next;
}

static struct memsc_ring *find_shared(u32 id)
{
	struct memsc_ring *ring;

	rcu_read_lock();
	hash_for_each_possible_rcu(shared, ring, shared_node, shared_key(id))
		if (ring->id == id && ring->process->mm == current->mm &&
		    ring->process->signal == current->signal && refcount_inc_not_zero(&ring->refs))
			break;
	rcu_read_unlock();
	return ring;
}

/* The live ring with that id, with a reference, if the calling thread may name it. Or NULL. */
struct memsc_ring *memsc_ring_find(u32 id)
{
	struct memsc_ring *ring = find_shared(id) ?: memsc_ring_next_owned(id - 1);

	if (ring && ring->id != id) {
		memsc_ring_put(ring);
		return NULL;
	}
	return ring;
}

/* True for the one caller that has taken the ring off the lists. */
static bool delist(struct memsc_ring *ring)
{
	bool listed;

	spin_lock(&owned_lock);
	listed = !hlist_unhashed(&ring->owner_node);
	if (listed) {
		hash_del_rcu(&ring->owner_node);
		hash_del_rcu(&ring->shared_node);
		spin_lock(&ring->process->lock);
		list_del(&ring->process_node);
		ring->process->nr_rings--;
		memsc_stats_add_ring(&ring->process->stats.dead_rings, ring);
		spin_unlock(&ring->process->lock);
	}
	spin_unlock(&owned_lock);
	return listed;
}

/*
 * Nothing on the ring starts after this, and what has started is interrupted. Does not sleep. The
 * caller holds a reference or the RCU read lock.
 */
void memsc_ring_kill(struct memsc_ring *ring)
{
	if (!delist(ring))
		return;
	memsc_quota_refund(&ring->place);
	spin_lock_irq(&ring->lock);
	WRITE_ONCE(ring->dead, true);
	spin_unlock_irq(&ring->lock);

	memsc_follow_owner(ring);
	memsc_detach(ring);
	memsc_ordered_abort(ring);
	memsc_unordered_abort(ring);
	if (ring->flags & MEMSC_RING_BATCH)
		memsc_batch_drain(ring);
	wake_up_all(&ring->sleepers);
	/* Pairs with the owner's set_current_state() before it tests @dead. */
	if (ring->owner != current)
		wake_up_process(ring->owner);
	memsc_ring_put(ring);
}

/* For an exiting thread. */
void memsc_rings_kill_owned(void)
{
	struct memsc_ring *ring;

	rcu_read_lock();
	hash_for_each_possible_rcu(owned, ring, owner_node, (unsigned long)current)
		if (ring->owner == current)
			memsc_ring_kill(ring);
	rcu_read_unlock();
}

void memsc_rings_kill_all(struct memsc_process *process)
{
	for (;;) {
		struct memsc_ring *ring;

		spin_lock(&process->lock);
		ring = list_first_entry_or_null(&process->rings, struct memsc_ring, process_node);
		if (ring)
			memsc_ring_get(ring);
		spin_unlock(&process->lock);
		if (!ring)
			return;
		memsc_ring_kill(ring);
		memsc_ring_put(ring);
		cond_resched();
	}
}
