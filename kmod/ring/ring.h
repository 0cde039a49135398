/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's side of a ring: its state, and the pages that it shares with the process. */
#ifndef MEMSC_RING_H
#define MEMSC_RING_H

#include <linux/mutex.h>
#include <linux/nospec.h>
#include <linux/rculist.h>
#include <linux/rculist_nulls.h>
#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "core/quota.h"
#include "memsc_abi.h"
#include "queue.h"

#define MEMSC_PAGE_SLOTS (PAGE_SIZE / sizeof(struct memsc_entry))
#define MEMSC_DONE_SIZE (MEMSC_DONE_WORDS * sizeof(u64))
#define MEMSC_FIRST_SLOTS 512
#define MEMSC_JOB_BUCKETS 128
/* For the slots beyond the first ones. */
#define MEMSC_MORE_JOB_BUCKETS 8192

/* Reasons for a worker to do more, after an entry, than write its state. */
#define MEMSC_ATTEND_SLEEPER BIT(0)
#define MEMSC_ATTEND_EVENTFD BIT(1)
#define MEMSC_ATTEND_INTERRUPT BIT(2) /* see memsc_ordered_interrupt() */
#define MEMSC_ATTEND_ABORT BIT(3) /* the ring is dead, and its call is being interrupted */
#define MEMSC_ATTEND_SHARED BIT(4) /* threads besides the owner may sleep on it; never cleared */

struct memsc_stream {
	struct memsc_entry *head; /* the next entry to take */
	u64 served;
	u64 batches;
};

/*
 * Everything behind @control, @done and @pages is shared with the process, which may change it at
 * any moment. Locks nest in the order ring, scanner, pool, process.
 */
struct memsc_kring {
	struct memsc_stream ordered; /* belongs to @runner */
	struct memsc_entry *next_head; /* ahead of @ordered.head while an entry ends */
	struct task_struct *runner; /* who has claimed the ordered stream, if anyone */
	atomic_t attention; /* MEMSC_ATTEND_* */
	unsigned int slots; /* grows; @pages is valid this far */
	/* Calls have its rights, even while @released. Changes under @lock and the registry's. */
	struct task_struct __rcu *owner;
	struct memsc_control *control;
	struct memsc_entry **pages;
	struct memsc_entry *first_pages[MEMSC_FIRST_SLOTS / MEMSC_PAGE_SLOTS];

	/* Guards this group. Taken from interrupts. A stale read of any field is harmless. */
	spinlock_t lock;
	struct memsc_pool *pool; /* the workers that serve the ring, if any */
	unsigned int bit; /* on @pool's board */
	bool must_move; /* @pool no longer suits the owner */
	bool polled; /* by @pool */
	bool full_polling; /* it wants all of poll_us and scan_us; counted in @pool */
	int owner_cpu; /* to which the owner is pinned, and where it is counted; or MEMSC_NO_CORE */
	bool dead;
	bool released; /* for another thread to acquire */
	unsigned long signals; /* that calls have raised while it was @released */
	struct memsc_stream unordered;
	unsigned int unordered_slot; /* of @unordered.head */
	unsigned long taken; /* counts the moves of @unordered.head */
	struct memsc_entry *backlog_end; /* as far as workers have looked beyond that */
	unsigned long backlog_taken; /* what @taken will be there */
	struct hlist_head *jobs; /* unordered calls in flight, hashed by slot */
	struct hlist_head *more_jobs; /* set before the ring outgrows its first slots */
	struct hlist_head direct; /* the workers that have direct calls */
	unsigned int nr_jobs; /* and direct calls */
	unsigned int nr_free_jobs; /* but for one that each direct call may need */
	struct list_head free_jobs; /* kept for reuse */
	bool queued; /* jobs may be waiting to start, and no direct call may overtake them */
	bool held_by_jobs; /* it died with jobs, the last of which drops a reference */
	struct eventfd_ctx *eventfd;

	wait_queue_head_t sleepers;

	struct memsc_job_queue ready; /* of a batch ring; any other ring's jobs use a pool's */

	/* For an exec by the owner. They belong to @runner. */
	bool cut; /* the exec came during the call at the ordered head, which gave @cut_result */
	long cut_result;
	bool finished; /* no more ordered calls are to run */

	/* Written by the owner. */
	unsigned int wait_flags;
	unsigned int wait_slot;
	bool shares_core; /* with its worker */
	bool mapped; /* it can be mapped only once */
	atomic_long_t enters;

	atomic_t mappings;
	atomic_t nr_runners; /* that watch its unordered stream */
	unsigned long *done;
	unsigned int flags; /* MEMSC_RING_* */
	unsigned int max_slots;
	size_t job_size; /* reserved for each slot, with the unordered stream */
	struct mutex growing;
	u32 id;
	pid_t tid; /* of @owner, for tracepoints */
	u64 began; /* when the call at the ordered head did, if it is traced; belongs to @runner */
	struct memsc_charge memory; /* guarded by @growing */
	struct memsc_charge quota; /* against user_rings, while it lives */
	struct memsc_process *process;
	struct list_head process_node;
	struct hlist_nulls_node owner_node; /* unhashed while @released */
	struct hlist_node id_node;
	refcount_t refs; /* being alive, the mapping, pollers, jobs */
	struct rcu_work release;
};

/* Frees rings, and runs the pools' watchdogs. */
extern struct workqueue_struct *memsc_workqueue;

int memsc_rings_init(void);
void memsc_rings_exit(void);

struct memsc_kring *memsc_ring_create(unsigned int flags, unsigned int slots, size_t job_size);
int memsc_ring_grow(struct memsc_kring *ring, unsigned int slots);
void memsc_ring_put(struct memsc_kring *ring);
void memsc_ring_set_owner(struct memsc_kring *ring);

static inline void memsc_ring_get(struct memsc_kring *ring)
{
	refcount_inc(&ring->refs);
}

static inline bool memsc_ring_is_own(const struct memsc_kring *ring)
{
	/* Pairs with change_hands(): a former owner sees the flag, or else its successor. */
	return !smp_load_acquire(&ring->released) && rcu_access_pointer(ring->owner) == current;
}

/* Where that cannot change: under @lock, for a thread that may name the ring, or if it is never released. */
static inline struct task_struct *memsc_ring_owner(const struct memsc_kring *ring)
{
	return rcu_dereference_protected(ring->owner, true);
}

/* NULL if there is no such slot. */
static inline struct memsc_entry *memsc_ring_entry(struct memsc_kring *ring, unsigned int slot)
{
	/* Pairs with the release in add_slots(). */
	unsigned int slots = smp_load_acquire(&ring->slots);

	if (unlikely(slot >= slots))
		return NULL;
	slot = array_index_nospec(slot, slots);
	return &READ_ONCE(ring->pages)[slot / MEMSC_PAGE_SLOTS][slot % MEMSC_PAGE_SLOTS];
}

static inline bool memsc_entry_posted(const struct memsc_entry *entry)
{
	/* Pairs with the store in the owner's memsc_entry_post(), and so sees the arguments. */
	return smp_load_acquire(&entry->state) == MEMSC_POSTED;
}

/* Reads a posted entry's bytes from @start up to @end, once. Only the copy may be used. */
static __always_inline void memsc_entry_copy_part(struct memsc_entry *copy,
						  const struct memsc_entry *entry, size_t start,
						  size_t end)
{
	const u64 *from = (const u64 *)entry;
	u64 *to = (u64 *)copy;

#pragma GCC unroll 8
	for (int i = start / sizeof(*to); i < end / sizeof(*to); i++)
		to[i] = READ_ONCE(from[i]);
	/*
	 * The owner's context is read after this. A thread that restricts itself and then writes
	 * an argument is therefore seen to be restricted.
	 */
	smp_rmb();
}

#define memsc_entry_copy(copy, entry) \
	memsc_entry_copy_part(copy, entry, 0, sizeof(struct memsc_entry))

static inline void memsc_entry_finish(struct memsc_entry *entry, enum memsc_state state, s64 result)
{
	WRITE_ONCE(entry->result, result);
	/* Pairs with the owner's memsc_entry_state(), for the result and the call's buffers. */
	smp_store_release(&entry->state, state);
}

static inline bool memsc_ordered_waits(struct memsc_kring *ring)
{
	/* Pairs with memsc_ordered_release(), so that the head is not one already finished. */
	return !smp_load_acquire(&ring->runner) &&
	       memsc_entry_posted(READ_ONCE(ring->ordered.head));
}

static inline bool memsc_unordered_waits(struct memsc_kring *ring)
{
	return memsc_entry_posted(READ_ONCE(ring->unordered.head));
}

/* Whether a worker is needed. An ordered entry needs none while a thread holds its stream. */
static inline bool memsc_ring_has_work(struct memsc_kring *ring)
{
	return memsc_ordered_waits(ring) || memsc_unordered_waits(ring);
}

static inline bool memsc_ring_is_batch(const struct memsc_kring *ring)
{
	return ring->flags & MEMSC_RING_BATCH;
}

static inline bool memsc_batch_has_work(struct memsc_kring *ring)
{
	return memsc_ring_is_batch(ring) &&
	       (!memsc_queue_empty(&ring->ready) || memsc_unordered_waits(ring));
}

#endif
