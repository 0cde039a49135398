/* SPDX-License-Identifier: GPL-2.0 */
/* What the rings and workers of one process have in common. */
#ifndef MEMSC_PROCESS_H
#define MEMSC_PROCESS_H

#include <linux/mutex.h>
#include <linux/refcount.h>
#include <linux/sched.h>

#include "memsc_abi.h"

#define MEMSC_PROCESS_RINGS (MEMSC_BOARDS * MEMSC_BOARD_RINGS)

struct memsc_counts {
	u64 calls;
	u64 batched;
	u64 batches;
	u64 enters;
};

struct memsc_process_stats {
	u64 since;
	struct memsc_counts dead_rings; /* guarded by the process's lock */
	atomic64_t dead_workers_ns;
	atomic64_t deferred;
	atomic64_t sender_ns;
	atomic64_t bounces[MEMSC_BOUNCE_LIMIT];
};

/* One for each thread group and address space, so an exec starts afresh. */
struct memsc_process {
	refcount_t refs; /* rings, pools and outboxes */
	struct hlist_node node;
	struct signal_struct *signal;
	struct task_struct *creator; /* only pins @signal */
	struct mm_struct *mm; /* pinned against reuse, but not in use */
	struct memsc_board *boards; /* a page that every ring maps */

	atomic_t nr_outboxes;

	struct mutex attaching; /* held to look for a pool, and make one if there is none */

	spinlock_t lock; /* guards the rest */
	struct memsc_pool *pools[MEMSC_BOARDS]; /* by board */
	struct list_head rings; /* the live ones */
	unsigned int nr_rings;
	u32 last_id;

	struct memsc_process_stats stats;
	struct rcu_head rcu;
};

struct memsc_process *memsc_process_find(void);
struct memsc_process *memsc_process_get(void);
struct memsc_process *memsc_process_find_visible(long first, long last, pid_t *pid);
void memsc_process_put(struct memsc_process *process);

#endif
