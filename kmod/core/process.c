// SPDX-License-Identifier: GPL-2.0
#include "process.h"

#include <linux/hashtable.h>
#include <linux/sched/mm.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "compat/symbols.h"

static_assert(sizeof(struct memsc_board) * MEMSC_BOARDS <= PAGE_SIZE);

/* Keyed by signal_struct. Readers use RCU. */
static DEFINE_HASHTABLE(processes, 8);
static DEFINE_SPINLOCK(processes_lock);

/* The calling process, with a reference, or NULL if it has no ring, worker or outbox. */
struct memsc_process *memsc_process_find(void)
{
	struct signal_struct *signal = current->signal;
	struct memsc_process *process;

	rcu_read_lock();
	hash_for_each_possible_rcu(processes, process, node, (unsigned long)signal)
		if (process->signal == signal && process->mm == current->mm &&
		    refcount_inc_not_zero(&process->refs))
			break;
	rcu_read_unlock();
	return process;
}

static bool is_visible(const struct memsc_process *process, pid_t pid)
{
	struct task_struct *leader = pid_task(find_vpid(pid), PIDTYPE_TGID);

	return leader && leader->signal == process->signal &&
	       (READ_ONCE(process->nr_rings) || atomic_read(&process->nr_outboxes)) &&
	       kernel_function(ptrace_may_access)(leader,
						  PTRACE_MODE_READ_FSCREDS | PTRACE_MODE_NOAUDIT);
}

/*
 * Of the processes that have a ring or an outbox and that the caller may inspect, the one with the lowest id from
 * @first to @last, with a reference, or NULL.
 */
struct memsc_process *memsc_process_find_visible(long first, long last, pid_t *pid)
{
	struct memsc_process *process, *found = NULL;
	unsigned int bucket;

	rcu_read_lock();
	spin_lock(&processes_lock);
again:
	hash_for_each(processes, bucket, process, node) {
		pid_t id = task_tgid_vnr(process->creator);

		if (id >= first && id <= last && (!found || id < *pid) && is_visible(process, id)) {
			found = process;
			*pid = id;
		}
	}
	/* It has just lost its last ring, and is passed over the next time. */
	if (found && !refcount_inc_not_zero(&found->refs)) {
		found = NULL;
		goto again;
	}
	spin_unlock(&processes_lock);
	rcu_read_unlock();
	return found;
}

static struct memsc_process *create(void)
{
	struct memsc_process *process = kzalloc(sizeof(*process), GFP_KERNEL_ACCOUNT);

	if (!process)
		return NULL;
	process->boards = (void *)get_zeroed_page(GFP_KERNEL_ACCOUNT);
	if (!process->boards) {
		kfree(process);
		return NULL;
	}
	refcount_set(&process->refs, 1);
	process->creator = get_task_struct(current);
	process->signal = current->signal;
	process->mm = current->mm;
	mmgrab(process->mm);
	process->stats.since = ktime_get_ns();
	mutex_init(&process->attaching);
	spin_lock_init(&process->lock);
	INIT_LIST_HEAD(&process->rings);
	return process;
}

/* As memsc_process_find(), but NULL only when out of memory. */
struct memsc_process *memsc_process_get(void)
{
	struct memsc_process *fresh, *process = memsc_process_find();

	if (process)
		return process;
	fresh = create();
	if (!fresh)
		return NULL;

	spin_lock(&processes_lock);
	process = memsc_process_find();
	if (!process)
		hash_add_rcu(processes, &fresh->node, (unsigned long)fresh->signal);
	spin_unlock(&processes_lock);

	if (process)
		memsc_process_put(fresh);
	return process ?: fresh;
}

void memsc_process_put(struct memsc_process *process)
{
	if (!refcount_dec_and_test(&process->refs))
		return;
	spin_lock(&processes_lock);
	hash_del_rcu(&process->node);
	spin_unlock(&processes_lock);

	free_page((unsigned long)process->boards);
	mmdrop(process->mm);
	put_task_struct(process->creator);
	kfree_rcu(process, rcu);
}
