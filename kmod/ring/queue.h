/* SPDX-License-Identifier: GPL-2.0 */
/* A run queue: the jobs that are ready to run. Each pool has one, and so has each batch ring. */
#ifndef MEMSC_QUEUE_H
#define MEMSC_QUEUE_H

#include <linux/list.h>
#include <linux/math.h>
#include <linux/minmax.h>
#include <linux/spinlock.h>

struct memsc_job_queue {
	raw_spinlock_t lock; /* nests inside every other lock, even the scheduler's */
	unsigned int count;
	struct list_head jobs;
};

static inline void memsc_queue_init(struct memsc_job_queue *queue)
{
	raw_spin_lock_init(&queue->lock);
	queue->count = 0;
	INIT_LIST_HEAD(&queue->jobs);
}

static inline bool memsc_queue_empty(const struct memsc_job_queue *queue)
{
	return !READ_ONCE(queue->count);
}

/*
 * Appends the @count jobs on the list @jobs, and fills that list from the front of the queue: with
 * one in @parts of the queue's jobs, rounded up, but at most @most.
 */
static inline void memsc_queue_exchange(struct memsc_job_queue *queue, struct list_head *jobs,
					unsigned int count, unsigned int parts, unsigned int most)
{
	struct list_head *last = &queue->jobs;
	unsigned int share;

	if (count <= min(most, 1U) && memsc_queue_empty(queue))
		return;
	raw_spin_lock_irq(&queue->lock);
	list_splice_tail_init(jobs, &queue->jobs);
	count += queue->count;
	share = min(DIV_ROUND_UP(count, parts), most);
	for (unsigned int i = 0; i < share; i++)
		last = last->next;
	list_cut_position(jobs, &queue->jobs, last);
	WRITE_ONCE(queue->count, count - share);
	raw_spin_unlock_irq(&queue->lock);
}

/* Moves the list @jobs to the front of the queue. False if it was empty. */
static inline bool memsc_queue_put_back(struct memsc_job_queue *queue, struct list_head *jobs)
{
	unsigned int count = 0;
	struct list_head *job;
	unsigned long flags;

	list_for_each(job, jobs) count++;
	if (!count)
		return false;
	raw_spin_lock_irqsave(&queue->lock, flags);
	list_splice_init(jobs, &queue->jobs);
	WRITE_ONCE(queue->count, queue->count + count);
	raw_spin_unlock_irqrestore(&queue->lock, flags);
	return true;
}

#endif
