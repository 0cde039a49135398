// SPDX-License-Identifier: GPL-2.0
#include "ring.h"

#include <linux/eventfd.h>
#include <linux/sched/task.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "compat/arch.h"
#include "compat/symbols.h"
#include "core/cores.h"
#include "core/process.h"

static_assert(sizeof(struct memsc_entry) == 64);
static_assert(sizeof(struct memsc_control) <= PAGE_SIZE);

struct workqueue_struct *memsc_workqueue;

/* The head of a stream that a ring does not have. */
static struct memsc_entry never_posted __ro_after_init;

int __init memsc_rings_init(void)
{
	memsc_workqueue = alloc_workqueue("memsc", WQ_UNBOUND | WQ_HIGHPRI, 0);
	return memsc_workqueue ? 0 : -ENOMEM;
}

void memsc_rings_exit(void)
{
	rcu_barrier();
	destroy_workqueue(memsc_workqueue);
}

/*
 * Makes the calling thread the owner. This kind of reference keeps even a thread that has exited
 * for a grace period after it is dropped, so workers need no more than RCU to look at an owner.
 */
void memsc_ring_set_owner(struct memsc_kring *ring)
{
	struct task_struct *old = rcu_replace_pointer(ring->owner, current, true);

	refcount_inc(&current->rcu_users);
	WRITE_ONCE(ring->tid, current->pid);
	if (old)
		kernel_function(put_task_struct_rcu_user)(old);
}

static void free_ring(struct memsc_kring *ring)
{
	for (unsigned int page = 0; page < ring->slots / MEMSC_PAGE_SLOTS; page++)
		free_page((unsigned long)ring->pages[page]);
	if (ring->pages != ring->first_pages)
		kvfree(ring->pages);
	kfree(ring->jobs);
	kvfree(ring->more_jobs);
	if (ring->done)
		free_pages_exact(ring->done, MEMSC_DONE_SIZE);
	free_page((unsigned long)ring->control);
	if (ring->eventfd)
		eventfd_ctx_put(ring->eventfd);
	if (ring->process)
		memsc_process_put(ring->process);
	memsc_quota_refund(&ring->memory);
	kernel_function(put_task_struct_rcu_user)(memsc_ring_owner(ring));
	kfree(ring);
}

static void release(struct work_struct *work)
{
	free_ring(container_of(to_rcu_work(work), struct memsc_kring, release));
}

/* From any context. */
void memsc_ring_put(struct memsc_kring *ring)
{
	if (refcount_dec_and_test(&ring->refs))
		queue_rcu_work(memsc_workqueue, &ring->release);
}

/* The most that the ring can pin with that many slots, which includes a longest chain in each. */
static int reserve_memory(struct memsc_kring *ring, unsigned int slots)
{
	size_t slot = sizeof(struct memsc_entry);
	size_t bytes = sizeof(*ring) + 2 * PAGE_SIZE +
		       ring->max_slots / MEMSC_PAGE_SLOTS * sizeof(*ring->pages);

	if (ring->flags & MEMSC_RING_UNORDERED) {
		slot += ring->job_size;
		bytes += MEMSC_DONE_SIZE + MEMSC_JOB_BUCKETS * sizeof(*ring->jobs);
		if (slots > MEMSC_FIRST_SLOTS)
			bytes += MEMSC_MORE_JOB_BUCKETS * sizeof(*ring->more_jobs);
	}
	bytes += round_up(slots, MEMSC_PAGE_SLOTS) * slot;
	return memsc_quota_raise(&ring->memory, MEMSC_QUOTA_KILOBYTES, DIV_ROUND_UP(bytes, SZ_1K));
}

/* Few rings outgrow their first table. That stays valid for whoever is still reading it. */
static int widen_table(struct memsc_kring *ring, unsigned int slots)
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

static int add_buckets(struct memsc_kring *ring, unsigned int slots)
{
	if (slots <= MEMSC_FIRST_SLOTS || !(ring->flags & MEMSC_RING_UNORDERED) || ring->more_jobs)
		return 0;
	WRITE_ONCE(ring->more_jobs,
		   kvcalloc(MEMSC_MORE_JOB_BUCKETS, sizeof(*ring->more_jobs), GFP_KERNEL_ACCOUNT));
	return ring->more_jobs ? 0 : -ENOMEM;
}

static int add_slots(struct memsc_kring *ring, unsigned int slots)
{
	int error = reserve_memory(ring, slots) ?: widen_table(ring, slots);

	if (!error)
		error = add_buckets(ring, slots);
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
int memsc_ring_grow(struct memsc_kring *ring, unsigned int slots)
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

static bool allocate_parts(struct memsc_kring *ring, unsigned int slots)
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

/* Makes a ring for the calling thread, and returns it with a reference. It is not yet registered. */
struct memsc_kring *memsc_ring_create(unsigned int flags, unsigned int slots, size_t job_size)
{
	struct memsc_kring *ring = kzalloc(sizeof(*ring), GFP_KERNEL_ACCOUNT);
	bool unordered = flags & MEMSC_RING_UNORDERED;
	int error = -ENOMEM;

	if (!ring)
		return ERR_PTR(error);
	slots = round_up(max(slots, 1U), MEMSC_PAGE_SLOTS);
	ring->flags = flags;
	ring->job_size = job_size;
	ring->max_slots = unordered ? MEMSC_MAX_SLOTS : slots;
	memsc_ring_set_owner(ring);
	ring->owner_cpu = MEMSC_NO_CORE;
	spin_lock_init(&ring->lock);
	mutex_init(&ring->growing);
	init_waitqueue_head(&ring->sleepers);
	memsc_queue_init(&ring->ready);
	INIT_LIST_HEAD(&ring->free_jobs);
	refcount_set(&ring->refs, 1);
	INIT_RCU_WORK(&ring->release, release);
	error = reserve_memory(ring, slots);
	if (!error && !allocate_parts(ring, slots))
		error = -ENOMEM;
	if (error) {
		free_ring(ring);
		return ERR_PTR(error);
	}

	ring->control->needs_keys = memsc_arch_keys_in_use() || memsc_arch_has_key_rights();
	ring->control->needs = MEMSC_NEED_ENTER;
	ring->control->core = MEMSC_NO_CORE;
	ring->control->cores = 1;
	ring->ordered.head = memsc_ring_entry(ring, MEMSC_ORDERED);
	if (flags & MEMSC_RING_SHARED) {
		ring->ordered.head = &never_posted;
		atomic_set(&ring->attention, MEMSC_ATTEND_SHARED);
	}
	ring->unordered.head = unordered ? memsc_ring_entry(ring, MEMSC_UNORDERED) : &never_posted;
	ring->unordered_slot = MEMSC_UNORDERED;
	ring->next_head = ring->ordered.head;
	return ring;
}
