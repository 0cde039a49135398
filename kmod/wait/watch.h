/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A job's watch on a file: its place on the file's poll queues. A ring's jobs that want the same
 * events of the same file stand in a line, and only the first is on the queue. It wakes the next
 * as it leaves, so an event costs the same however many wait.
 */
#ifndef MEMSC_WATCH_H
#define MEMSC_WATCH_H

#include <linux/poll.h>

struct memsc_job;

/* A FIFO that is open for reading and writing has two. */
#define MEMSC_WATCH_QUEUES 2

/* Guarded by the queue's lock. */
struct memsc_waiter {
	wait_queue_head_t *queue;
	struct wait_queue_entry wait; /* on @queue only while it is the first of its line */
	struct list_head line; /* circular, with no head */
};

struct memsc_watch {
	struct memsc_job *job;
	struct file *file;
	__poll_t events;
	__poll_t found; /* by the last look */
	unsigned int nr_queues;
	bool too_many_queues;
	struct memsc_waiter waiters[MEMSC_WATCH_QUEUES];
};

__poll_t memsc_watch_look(struct memsc_watch *watch, bool join);
void memsc_watch_leave(struct memsc_watch *watch);

static inline void memsc_watch_init(struct memsc_watch *watch, struct memsc_job *job,
				    struct file *file, __poll_t events)
{
	watch->job = job;
	watch->file = file;
	watch->events = events;
	watch->found = 0;
	watch->nr_queues = 0;
	watch->too_many_queues = false;
}

#endif
