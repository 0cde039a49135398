// SPDX-License-Identifier: GPL-2.0
#include "poll.h"

#include <linux/file.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "call/files.h"
#include "compat/compat.h"

struct joining {
	poll_table table;
	struct memsc_poll_set *set;
	struct memsc_watch *watch;
};

/*
 * The wait is not exclusive: a job may not run for a long time, as in a stopped process, and would
 * swallow the wake-ups that other processes need.
 */
static int file_changes(struct wait_queue_entry *wait, unsigned int mode, int flags, void *key)
{
	struct memsc_watch *watch = wait->private;

	if (key && !(key_to_poll(key) & watch->events))
		return 0;
	memsc_waiter_wake(watch->waiter);
	return 1;
}

static bool waits_alike(const struct memsc_watch *one, const struct memsc_watch *other)
{
	return one->file == other->file && one->events == other->events &&
	       one->for_io == other->for_io && one->waiter->ring == other->waiter->ring &&
	       one->waiter->queue == other->waiter->queue;
}

/* The first of the line that @watch belongs in, or NULL. */
static struct memsc_watch_entry *find_line(wait_queue_head_t *queue,
					   const struct memsc_watch *watch)
{
	struct wait_queue_entry *wait;

	list_for_each_entry(wait, &queue->head, entry) {
		/* Exclusive entries come last, and there may be thousands. */
		if (wait->flags & WQ_FLAG_EXCLUSIVE)
			break;
		if (wait->func == file_changes && waits_alike(wait->private, watch))
			return container_of(wait, struct memsc_watch_entry, wait);
	}
	return NULL;
}

static void join_queue(struct file *file, wait_queue_head_t *queue, poll_table *table)
{
	struct joining *joining = container_of(table, struct joining, table);
	struct memsc_watch *watch = joining->watch;
	struct memsc_watch_entry *entry, *first;
	unsigned long flags;

	if (watch->nr_entries == MEMSC_WATCH_QUEUES) {
		joining->set->too_many_queues = true;
		return;
	}
	entry = &watch->entries[watch->nr_entries++];
	entry->queue = queue;
	init_waitqueue_func_entry(&entry->wait, file_changes);
	entry->wait.private = watch;
	INIT_LIST_HEAD(&entry->wait.entry);
	INIT_LIST_HEAD(&entry->line);

	spin_lock_irqsave(&queue->lock, flags);
	first = find_line(queue, watch);
	if (first)
		list_add_tail(&entry->line, &first->line);
	else
		__add_wait_queue(queue, &entry->wait);
	spin_unlock_irqrestore(&queue->lock, flags);
	/* Pairs with wq_has_sleeper(): either the file's state is seen next, or this entry is. */
	smp_mb();
}

static void leave_queue(struct memsc_watch_entry *entry)
{
	struct memsc_watch_entry *next;
	unsigned long flags;

	spin_lock_irqsave(&entry->queue->lock, flags);
	next = list_next_entry(entry, line);
	if (next == entry) {
		__remove_wait_queue(entry->queue, &entry->wait);
	} else {
		list_del(&entry->line);
		if (!list_empty(&entry->wait.entry)) {
			list_replace(&entry->wait.entry, &next->wait.entry);
			file_changes(&next->wait, TASK_NORMAL, 0, NULL);
		}
	}
	spin_unlock_irqrestore(&entry->queue->lock, flags);
}

/* Lets the next in each of the watch's lines go on. A later check joins the queues again. */
void memsc_watch_leave(struct memsc_watch *watch)
{
	while (watch->nr_entries)
		leave_queue(&watch->entries[--watch->nr_entries]);
}

static void init_set(struct memsc_poll_set *set, bool for_io)
{
	set->watches = &set->only;
	set->count = 0;
	set->for_io = for_io;
	set->has_waited = false;
	set->too_many_queues = false;
	set->has_timeout = false;
	set->is_over = false;
}

static void add_watch(struct memsc_poll_set *set, struct memsc_waiter *waiter, struct file *file,
		      __poll_t events)
{
	struct memsc_watch *watch = &set->watches[set->count++];

	watch->waiter = waiter;
	watch->file = file;
	watch->events = events;
	watch->for_io = set->for_io;
	watch->found = 0;
	watch->nr_entries = 0;
}

/* Opens a set for a call that reads or writes @file, and takes over the reference to that. */
void memsc_poll_set_open_for_io(struct memsc_poll_set *set, struct memsc_waiter *waiter,
				struct file *file, __poll_t events)
{
	init_set(set, true);
	add_watch(set, waiter, file, events);
}

/* Opens a set as for poll(). Returns 0, or why the files cannot be waited for in this way. */
enum memsc_bounce memsc_poll_set_open(struct memsc_poll_set *set, struct memsc_waiter *waiter,
				      const struct pollfd *files, unsigned int count)
{
	init_set(set, false);
	if (count > 1) {
		set->watches = NULL;
		set->memory = (struct memsc_charge){};
		if (count <= MEMSC_RESERVED_WATCHES ||
		    !memsc_quota_raise(&set->memory, MEMSC_QUOTA_KILOBYTES,
				       DIV_ROUND_UP(memsc_watches_size(count), SZ_1K)))
			set->watches = kmalloc_array(count, sizeof(set->only), GFP_KERNEL_ACCOUNT);
		if (!set->watches) {
			memsc_poll_set_close(set);
			return MEMSC_BOUNCE_NO_WORKER;
		}
	}
	for (const struct pollfd *asked = files; asked < files + count; asked++) {
		struct file *file = asked->fd < 0 ? NULL : fget(asked->fd);

		add_watch(set, waiter, file, demangle_poll(asked->events) | EPOLLERR | EPOLLHUP);
		/* Personal files include those whose queues can be freed while the file is open. */
		if (file ? memsc_file_classify(file) == MEMSC_FILE_PER_THREAD : asked->fd >= 0) {
			memsc_poll_set_close(set);
			return MEMSC_BOUNCE_FILE;
		}
	}
	return 0;
}

static int child_changes(struct wait_queue_entry *wait, unsigned int mode, int flags, void *child)
{
	struct memsc_poll_set *set = wait->private;

	WRITE_ONCE(set->is_over, true);
	memsc_waiter_wake(set->only.waiter);
	return 1;
}

/* Opens a set with no file, on the queue of wait4(). There is no line: each job may want another child. */
void memsc_poll_set_open_for_children(struct memsc_poll_set *set, struct memsc_waiter *waiter)
{
	struct memsc_watch_entry *entry = set->only.entries;

	init_set(set, false);
	add_watch(set, waiter, NULL, 0);
	set->only.nr_entries = 1;
	entry->queue = &current->signal->wait_chldexit;
	init_waitqueue_func_entry(&entry->wait, child_changes);
	entry->wait.private = set;
	INIT_LIST_HEAD(&entry->line);
	add_wait_queue(entry->queue, &entry->wait);
}

static enum hrtimer_restart timeout_passes(struct hrtimer *timer)
{
	struct memsc_poll_set *set = container_of(timer, struct memsc_poll_set, timeout);

	WRITE_ONCE(set->is_over, true);
	memsc_waiter_wake(set->only.waiter);
	return HRTIMER_NORESTART;
}

/* Starts the socket's SO_RCVTIMEO or SO_SNDTIMEO. */
static void start_timeout(struct memsc_poll_set *set, struct sock *sk)
{
	long ticks =
		set->only.events & EPOLLIN ? sock_rcvtimeo(sk, false) : sock_sndtimeo(sk, false);

	/* That includes MAX_SCHEDULE_TIMEOUT, which stands for none. */
	if (ticks > KTIME_MAX / 2 / TICK_NSEC)
		return;
	set->has_timeout = true;
	compat_hrtimer_setup(&set->timeout, timeout_passes);
	hrtimer_start(&set->timeout, ktime_add_ns(ktime_get(), ticks * TICK_NSEC),
		      HRTIMER_MODE_ABS);
}

/* Returns whether a call on a socket that has just been polled can go on. */
static bool check_socket(struct memsc_poll_set *set, struct sock *sk)
{
	if (!set->has_timeout)
		start_timeout(set, sk);
	/* A full Unix socket whose peer has stopped reading is not ready, yet a send fails at once. */
	if (READ_ONCE(sk->sk_shutdown) & SEND_SHUTDOWN)
		set->only.found |= set->only.events & EPOLLOUT;
	/* A timestamp in the error queue polls as an error, yet ends no call. */
	if (!READ_ONCE(sk->sk_err) && !skb_queue_empty_lockless(&sk->sk_error_queue))
		set->only.found &= ~EPOLLERR;
	return set->only.found;
}

/*
 * Returns the number of files that are ready. If that is 0 the waiter may sleep, and is woken when
 * it may have changed. Otherwise it must not, for that would hold up its lines.
 */
unsigned int memsc_poll_set_check(struct memsc_poll_set *set)
{
	struct socket *socket = set->for_io ? sock_from_file(set->only.file) : NULL;
	unsigned int ready = 0;

	for (struct memsc_watch *watch = set->watches; watch < set->watches + set->count; watch++) {
		struct joining joining = { .set = set, .watch = watch };

		if (!watch->file)
			continue;
		init_poll_funcptr(&joining.table, ready || watch->nr_entries ? NULL : join_queue);
		joining.table._key = watch->events;
		watch->found = vfs_poll(watch->file, &joining.table) & watch->events;
		ready += !!watch->found;
	}
	if (socket)
		ready = check_socket(set, socket->sk);
	set->has_waited |= !ready;
	return ready;
}

void memsc_poll_set_close(struct memsc_poll_set *set)
{
	if (set->has_timeout)
		hrtimer_cancel(&set->timeout);
	for (struct memsc_watch *watch = set->watches; set->count; set->count--, watch++) {
		memsc_watch_leave(watch);
		if (watch->file)
			fput(watch->file);
	}
	if (set->watches != &set->only) {
		kfree(set->watches);
		memsc_quota_refund(&set->memory);
	}
	set->watches = NULL;
}
