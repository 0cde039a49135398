/* SPDX-License-Identifier: GPL-2.0 */
/* A worker: a thread of the process that never leaves the kernel. */
#ifndef MEMSC_WORKER_H
#define MEMSC_WORKER_H

#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/preempt.h>

#include "call/call.h"
#include "ring/ring.h"

/* Of a worker that was not killed. No system call can exit with it; see keep_exit_status(). */
#define MEMSC_WORKER_EXIT_CODE BIT(16)

/* One for each worker. It is pending until the worker next runs its task work. */
struct memsc_interrupt {
	struct task_struct *task;
	bool pending; /* guarded by the task's siglock */
	struct callback_head end;
	struct hrtimer repeat;
};

/* The most ordered entries that share one check of their owner's context. */
#define MEMSC_GROUP 16

struct memsc_copied_entry {
	struct memsc_entry call;
	struct memsc_entry *next; /* the shared entry that @call names */
};

/* The most unordered calls that a worker takes at a time. The first one's result waits for the last. */
#define MEMSC_SHARE 8

struct memsc_direct_call {
	struct memsc_entry call; /* the kernel's copy; gets the state and result */
	struct memsc_entry *entry; /* in the ring; NULL once the call has become a job */
	struct memsc_job *follower;
	unsigned int slot;
};

/* The unordered calls that a worker makes without jobs; see direct.h. Guarded by @ring's lock. */
struct memsc_direct {
	struct memsc_kring *ring; /* NULL if there are none */
	struct hlist_node ring_node;
	unsigned int count;
	unsigned int at; /* the current call; the worker advances this without the lock */
	bool disturbed; /* the worker starts no further call; it also sets this without the lock */
	bool uses_pool; /* since @ring has left that */
	struct memsc_direct_call calls[MEMSC_SHARE];
	struct irq_work hand_over; /* for when the worker blocks */
	u64 began; /* when the call at @at did, if it is traced */
};

/* One whose @cpu is not the pool's is a runner. It runs only unordered calls. */
struct memsc_worker {
	struct memsc_pool *pool;
	bool in_calls; /* blocking now means giving up being the poller, or being recalled */
	unsigned int named_keys; /* the MEMSC_ENTRY_KEYS() of the last call */
	unsigned long checked_at; /* in jiffies, or 0; see memsc_call_admit() */
	struct memsc_kring *serving; /* from the hot set, while @in_calls */
	struct memsc_caller caller;
	struct memsc_copied_entry group[MEMSC_GROUP]; /* the stack would be zeroed */
	struct memsc_direct direct;
	struct list_head jobs; /* taken from the run queue, and yet to run */
	struct list_head ended; /* jobs that are yet to be completed */
	struct memsc_kring *followed; /* whose stream a runner watches; with a reference */

	struct task_struct *task;
	int cpu;
	const struct cred *counted_as; /* whose user's RLIMIT_NPROC counts it */
	struct memsc_charge quota; /* against user_workers */
	struct preempt_notifier notifier;
	struct irq_work wake_work;
	struct memsc_interrupt interrupt;

	/* Guarded by the pool's lock. */
	struct list_head pool_node;
	struct list_head idle_node; /* among the spares or the idle runners */
	unsigned long seen_switches; /* this and the next three are the watchdog's */
	bool seen_waiting;
	bool to_be_moved;
	bool has_stale_ids; /* the worker clears this without the lock */

	struct llist_node dead_node;
	struct rcu_head rcu;
};

/* Woken when a worker has left its thread group, and when a pool gets a ring. */
extern wait_queue_head_t memsc_worker_events;

void memsc_worker_mark(struct task_struct *task);
void memsc_worker_set_name(struct task_struct *task, int cpu);
void memsc_worker_do_pending_work(struct memsc_worker *worker);
void memsc_worker_set_killed(bool killed);
bool memsc_task_is_worker(const struct task_struct *task);
unsigned int memsc_workers_in_thread_group(bool *zombies);
void memsc_worker_exit(void);
void memsc_worker_died(struct memsc_worker *worker);
int memsc_workers_init(void);
void memsc_workers_exit(void);

/* For a worker that is running a call. It has no other preempt notifier. */
static inline struct memsc_worker *memsc_worker_of(struct task_struct *task)
{
	return hlist_entry(task->preempt_notifiers.first, struct memsc_worker, notifier.link);
}

/* @ring may be NULL. */
static inline void memsc_worker_follow(struct memsc_worker *worker, struct memsc_kring *ring)
{
	if (worker->followed == ring)
		return;
	if (ring) {
		memsc_ring_get(ring);
		atomic_inc(&ring->nr_runners);
	}
	if (worker->followed) {
		atomic_dec(&worker->followed->nr_runners);
		memsc_ring_put(worker->followed);
	}
	worker->followed = ring;
}

/* Whether the current thread has taken a fatal signal. */
static inline bool memsc_worker_is_dying(void)
{
	return current->flags & PF_SIGNALED;
}

/* Whether signals, task work or a reschedule are pending. No call starts while they are. */
static inline bool memsc_worker_has_pending_work(void)
{
	return read_thread_flags() &
	       (_TIF_NEED_RESCHED | _TIF_SIGPENDING | _TIF_NOTIFY_SIGNAL | _TIF_NOTIFY_RESUME);
}

/*
 * These two enclose calls. A poller that blocks between them stops being the poller. It then has a
 * reference of its own to @ring, which may be NULL, and must leave the hot set alone.
 */
static inline void memsc_worker_begin_calls(struct memsc_worker *worker, struct memsc_kring *ring)
{
	worker->serving = ring;
	barrier();
	WRITE_ONCE(worker->in_calls, true);
	barrier();
}

static inline void memsc_worker_end_calls(struct memsc_worker *worker)
{
	barrier();
	WRITE_ONCE(worker->in_calls, false);
	barrier();
}

#endif
