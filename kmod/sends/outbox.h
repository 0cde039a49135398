/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An outbox: the memory in which a process leaves the bytes of its deferred sends. Each socket has
 * a channel there. The process may change any of that memory at any moment.
 */
#ifndef MEMSC_SENDS_OUTBOX_H
#define MEMSC_SENDS_OUTBOX_H

#include <linux/mutex.h>
#include <linux/refcount.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "core/quota.h"
#include "memsc_sends_abi.h"

#define MEMSC_CHANNEL_PAGES (MEMSC_CHANNEL_BYTES / PAGE_SIZE)
/* In the order of file offsets, the buffers follow the channels. */
#define MEMSC_BUFFERS_PAGE (sizeof(struct memsc_outbox) / PAGE_SIZE)
#define MEMSC_OUTBOX_SENDERS 16

/* Counters of what a sender has done for an outbox. They only grow. */
struct memsc_effort {
	u64 passes;
	u64 sends;
	u64 watched_sends; /* by threads on the outbox's @watched_cpu */
	u64 transmits;
	u64 transmit_ns;
	u64 run_ns; /* polling included */
};

/* The assignment of one dedicated core's sender to an outbox. */
struct memsc_assignment {
	struct list_head node; /* in the sender's list, under the sender's lock */
	struct memsc_sends *outbox;
	bool active;
	bool overdue; /* it is not active, but the last review found a pass still going on */
	int cpu;
	unsigned int cursor; /* the channel to look at first */
	int last_origin; /* the CPU of the holder whose bytes were transmitted last */
	struct memsc_effort effort;
	struct memsc_effort reviewed;
	u64 reviewed_lost_ns; /* memsc_sender_lost_ns() at the last review */
} ____cacheline_aligned;

/* The kernel's side of a struct memsc_outbox. Locks nest in the order socket, @lock, mmap. */
struct memsc_sends {
	struct memsc_outbox *shared; /* only its first page */
	struct xarray pages; /* by page offset in the backing file */
	struct xarray segments; /* their addresses, by the offset of their first page */
	struct page *scratch; /* stands in for buffers that do not exist */
	struct xarray sockets; /* by channel; readers use RCU */
	unsigned int nr_channels; /* none at or above this has been used */
	unsigned int nr_senders;
	int watched_cpu; /* the CPU on which the process is taken to be the bottleneck */
	unsigned int runs; /* how often the outbox has been started */
	bool running;
	bool saturated; /* @watched_cpu was hardly idle before the last review */
	bool always; /* MEMSC_GRANT_ALWAYS */
	bool barred; /* for good, by memsc_outbox_bar() */
	bool suspect; /* a holder's permissions have changed: check every channel again */
	struct memsc_process *process; /* from the first grant on */

	/* Counts for the review. @wasted is unbindings, and deferrals that saved nothing. */
	atomic_t nr_sockets ____cacheline_aligned;
	atomic_t opened; /* channels that were opened for the first time since the start */
	atomic_t wasted;
	refcount_t refs; /* held by the review, by sockets, and by senders during a pass */

	struct mutex lock; /* guards this group, and changes to the first group */
	struct task_struct *task; /* the thread that was last granted a channel */
	struct pid *tgid; /* of @process */
	struct memsc_charge memory;
	unsigned int nr_buffer_pages;
	unsigned int strikes; /* reviews in a row that found no gain */
	u64 gained_at;
	u64 idle_us; /* of @watched_cpu, at the last review */
	u64 reviewed_at, changed_at; /* when it was last reviewed, and started or stopped */
	unsigned long swept_at; /* when all channels were last renewed, in jiffies */
	u64 back_off_ns;
	enum memsc_bounce back_off_reason;

	struct mutex mapping_lock;
	struct address_space *mapping; /* NULL once the process has unmapped the outbox */

	spinlock_t review_lock; /* held to queue @review, and to set @finished */
	struct delayed_work review;
	bool finished;

	struct memsc_assignment assignments[MEMSC_OUTBOX_SENDERS];
};

int memsc_outboxes_init(void);
void memsc_outboxes_exit(void);

struct memsc_sends *memsc_outbox_create(struct address_space *mapping, work_func_t review);
void memsc_outbox_put(struct memsc_sends *outbox);
void memsc_outbox_unmapped(struct memsc_sends *outbox);
void memsc_outbox_review_in(struct memsc_sends *outbox, unsigned long delay);
void memsc_outbox_review_soon(struct memsc_sends *outbox, unsigned long delay);
void memsc_outbox_bar(struct memsc_sends *outbox);
void memsc_outbox_finish(struct memsc_sends *outbox);

struct page *memsc_outbox_get_page(struct memsc_sends *outbox, pgoff_t index);
struct memsc_channel *memsc_outbox_channel(struct memsc_sends *outbox, unsigned int index);
int memsc_outbox_buffer(struct memsc_sends *outbox, unsigned int index, unsigned int capacity,
			void *pages[MEMSC_CHANNEL_PAGES]);
void memsc_outbox_free_buffers(struct memsc_sends *outbox);

static inline void memsc_outbox_get(struct memsc_sends *outbox)
{
	refcount_inc(&outbox->refs);
}

static inline unsigned long *memsc_outbox_ready(struct memsc_sends *outbox)
{
	return (unsigned long *)outbox->shared->ready;
}

#endif
