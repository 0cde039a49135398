// SPDX-License-Identifier: GPL-2.0
#include "watch.h"

#include "stream/job.h"

struct joining {
	poll_table table;
	struct memsc_watch *watch;
};

/*
 * Not an exclusive wait: a job may not run for long, as in a stopped process, and would swallow
 * the wake-ups that other processes need.
 */
static int file_changes(struct wait_queue_entry *wait, unsigned int mode, int flags, void *key)
{
	struct memsc_watch *watch = wait->private;

	if (key && !(key_to_poll(key) & watch->events))
		return 0;
	memsc_job_wake(watch->job);
	return 1;
}

static bool waits_alike(const struct memsc_watch *one, const struct memsc_watch *other)
{
	return one->file == other->file && one->events == other->events &&
	       one->job->ring == other->job->ring && one->job->pool == other->job->pool;
}

/* The first of the line that @watch belongs in, or NULL. */
static struct memsc_waiter *find_line(wait_queue_head_t *queue, const struct memsc_watch *watch)
{
	struct wait_queue_entry *wait;

	list_for_each_entry(wait, &queue->head, entry) {
		/* These come last, and there may be thousands. */
		if (wait->flags & WQ_FLAG_EXCLUSIVE)
			break;
		if (wait->func == file_changes && waits_alike(wait->private, watch))
			return container_of(wait, struct memsc_waiter, wait);
	}
	return NULL;
}

static void join_queue(struct file *file, wait_queue_head_t *queue, poll_table *table)
{
	struct memsc_watch *watch = container_of(table, struct joining, table)->watch;
	struct memsc_waiter *waiter, *first;
	unsigned long flags;

	if (watch->nr_queues == MEMSC_WATCH_QUEUES) {
		watch->too_many_queues = true;
		return;
	}
	waiter = &watch->waiters[watch->nr_queues++];
	waiter->queue = queue;
	init_waitqueue_func_entry(&waiter->wait, file_changes);
	waiter->wait.private = watch;
	INIT_LIST_HEAD(&waiter->wait.entry);
	INIT_LIST_HEAD(&waiter->line);

	spin_lock_irqsave(&queue->lock, flags);
	first = find_line(queue, watch);
	if (first)
		list_add_tail(&waiter->line, &first->line);
	else
		__add_wait_queue(queue, &waiter->wait);
	spin_unlock_irqrestore(&queue->lock, flags);
	/* Pairs with wq_has_sleeper(): either the file's state is seen next, or this entry is. */
	smp_mb();
}

/*
 * The wanted events that the file has now. With @join, the job is woken when that may have
 * changed. It may then sleep only if there are none, for that would hold up its line.
 */
__poll_t memsc_watch_look(struct memsc_watch *watch, bool join)
{
	struct joining joining = { .watch = watch };

	init_poll_funcptr(&joining.table, join && !watch->nr_queues ? join_queue : NULL);
	joining.table._key = watch->events;
	watch->found = vfs_poll(watch->file, &joining.table) & watch->events;
	return watch->found;
}

static void leave_queue(struct memsc_waiter *waiter)
{
	struct memsc_waiter *next;
	unsigned long flags;

	spin_lock_irqsave(&waiter->queue->lock, flags);
	next = list_next_entry(waiter, line);
	list_del(&waiter->line);
	if (next == waiter) {
		__remove_wait_queue(waiter->queue, &waiter->wait);
	} else if (!list_empty(&waiter->wait.entry)) {
		list_replace(&waiter->wait.entry, &next->wait.entry);
		file_changes(&next->wait, TASK_NORMAL, 0, NULL);
	}
	spin_unlock_irqrestore(&waiter->queue->lock, flags);
}

void memsc_watch_leave(struct memsc_watch *watch)
{
	while (watch->nr_queues)
		leave_queue(&watch->waiters[--watch->nr_queues]);
}
