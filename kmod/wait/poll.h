/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A poll set: the files that a job waits for, with a watch on each one's wait queues.
 *
 * A ring's jobs that want the same events of the same file stand in a line, and only the first is on
 * the wait queue. It wakes the next as it leaves, so an event costs the same however many wait.
 */
#ifndef MEMSC_POLL_H
#define MEMSC_POLL_H

#include <linux/hrtimer.h>
#include <linux/poll.h>

#include "waiter.h"

/* A FIFO that is open for reading and writing has two. */
#define MEMSC_WATCH_QUEUES 2
/* A ring's reserve of memory covers sets of this many files. */
#define MEMSC_RESERVED_WATCHES 4

/* A watch's place on one wait queue, whose lock guards it. */
struct memsc_watch_entry {
	wait_queue_head_t *queue;
	struct wait_queue_entry wait; /* on @queue only while it is the first of its line */
	struct list_head line; /* circular, with no head */
};

struct memsc_watch {
	struct memsc_waiter *waiter;
	struct file *file; /* with a reference; NULL for a negative descriptor */
	__poll_t events;
	__poll_t found; /* by the last check */
	bool for_io; /* as in its set; a poll() waits for other things, and so in another line */
	unsigned int nr_entries;
	struct memsc_watch_entry entries[MEMSC_WATCH_QUEUES];
};

struct memsc_poll_set {
	struct memsc_watch *watches; /* NULL while the set is closed */
	unsigned int count;
	bool for_io; /* a call on its one file waits, not poll() */
	bool has_waited; /* a check has found no file ready */
	bool too_many_queues; /* so a wake-up could be missed */
	bool has_timeout;
	bool is_over; /* the wait, with no file ready: the timeout has passed, or a child has changed */
	struct memsc_charge memory; /* for more than the reserved watches */
	struct memsc_watch only; /* most sets need no allocation */
	struct hrtimer timeout;
};

void memsc_poll_set_open_for_io(struct memsc_poll_set *set, struct memsc_waiter *waiter,
				struct file *file, __poll_t events);
enum memsc_bounce memsc_poll_set_open(struct memsc_poll_set *set, struct memsc_waiter *waiter,
				      const struct pollfd *files, unsigned int count);
void memsc_poll_set_open_for_children(struct memsc_poll_set *set, struct memsc_waiter *waiter);
unsigned int memsc_poll_set_check(struct memsc_poll_set *set);
void memsc_watch_leave(struct memsc_watch *watch);
void memsc_poll_set_close(struct memsc_poll_set *set);

static inline size_t memsc_watches_size(unsigned int count)
{
	return roundup_pow_of_two(count * sizeof(struct memsc_watch));
}

#endif
