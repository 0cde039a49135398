/* SPDX-License-Identifier: GPL-2.0 */
/* A worker: a thread of the process that never leaves the kernel. */
#ifndef MEMSC_WORKER_H
#define MEMSC_WORKER_H

#include <linux/irq_work.h>
#include <linux/preempt.h>
#include <linux/ptrace.h>

#include "call/files.h"
#include "interrupt.h"
#include "pool.h"

/* Of a worker that was not killed. No system call can exit with it; see keep_exit_status(). */
#define MEMSC_WORKER_EXIT_CODE BIT(16)

/* What a thread needs to check calls and to make them. */
struct memsc_caller {
	struct pt_regs regs;
	struct memsc_file_cache files;
	enum memsc_file_kind first_file; /* of the last checked call, or what it opens */
};

/*
 * One whose @cpu is not the pool's is a runner. It never polls rings, but takes ready jobs, so that
 * unordered calls use several cores.
 */
struct memsc_worker {
	struct memsc_pool *pool;
	bool in_calls; /* blocking now means giving up being the poller, or being recalled */
	unsigned int named_keys; /* the MEMSC_ENTRY_KEYS() of the last call */
	struct memsc_ring *borrowed; /* from the hot set, while @in_calls */
	struct memsc_entry
		call; /* the ordered one being run; on the stack it would be zeroed each time */
	struct memsc_caller caller;
	struct memsc_job_cache old_jobs; /* emptied when the worker sleeps */

	struct task_struct *task;
	int cpu;
	const struct cred *first_cred; /* whose user's RLIMIT_NPROC counts it */
	struct memsc_charge place; /* among its user's workers */
	struct preempt_notifier notifier;
	struct irq_work relief;
	struct memsc_interrupt interrupt;

	/* Guarded by the pool's lock. */
	struct list_head pool_node;
	struct list_head idle_node; /* among the spares or the idle runners */
	unsigned long seen_switches; /* by the watchdog, as are the rest */
	bool seen_waiting;
	bool to_be_moved;
	bool has_former_ids; /* the worker clears this without the lock */
};

bool memsc_worker_spawn(struct memsc_pool *pool, int cpu);
bool memsc_worker_add_spare(struct memsc_pool *pool);
void memsc_worker_add_runner(struct memsc_pool *pool);
void memsc_worker_unlist_idle(struct memsc_worker *worker);
void memsc_worker_do_chores(struct memsc_worker *worker);
bool memsc_worker_exits(struct task_struct *task);
bool memsc_worker_has_former_ids(struct task_struct *worker);
bool memsc_task_is_worker(const struct task_struct *task);
unsigned int memsc_workers_in_thread_group(void);

/* For a worker that is running a call. It has no other preempt notifier. */
static inline struct memsc_worker *memsc_worker_of(struct task_struct *task)
{
	return hlist_entry(task->preempt_notifiers.first, struct memsc_worker, notifier.link);
}

/* False if a poller that blocked would leave the pool unattended. */
static inline bool memsc_worker_ensure_spare(struct memsc_pool *pool)
{
	return likely(READ_ONCE(pool->nr_spares) >= memsc_pool_wants_spare(pool)) ||
	       memsc_worker_add_spare(pool);
}

/* Call before anything that may block for long. A runner is never the poller, so needs no spare. */
static inline bool memsc_worker_may_block(struct memsc_worker *worker)
{
	return worker->cpu != worker->pool->cpu || memsc_worker_ensure_spare(worker->pool);
}

static inline bool memsc_worker_is_poller(struct memsc_worker *worker)
{
	/* Pairs with memsc_pool_appoint(). */
	return smp_load_acquire(&worker->pool->poller) == worker;
}

/* Whether the current thread has taken a fatal signal. */
static inline bool memsc_worker_is_dying(void)
{
	return current->flags & PF_SIGNALED;
}

/* What a thread would do on its way back to user mode. No call starts while there is any. */
static inline bool memsc_worker_has_chores(void)
{
	return read_thread_flags() &
	       (_TIF_NEED_RESCHED | _TIF_SIGPENDING | _TIF_NOTIFY_SIGNAL | _TIF_NOTIFY_RESUME);
}

/*
 * A poller that blocks between these two is one no longer. It then has a reference of its own to
 * @ring, which may be NULL, and must leave the hot set alone.
 */
static inline void memsc_worker_begin_calls(struct memsc_worker *worker, struct memsc_ring *ring)
{
	worker->borrowed = ring;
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
