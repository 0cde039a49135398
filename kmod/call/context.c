// SPDX-License-Identifier: GPL-2.0
#include "context.h"

#include <linux/iocontext.h>
#include <linux/ioprio.h>
#include <linux/sched/rt.h>
#include <linux/slab.h>

#include "allowed.h"
#include "seccomp.h"

static int io_priority(struct task_struct *task)
{
	struct io_context *io = task->io_context;

	return io ? READ_ONCE(io->ioprio) : IOPRIO_DEFAULT;
}

static bool same_memory_policy(struct mempolicy *a, struct mempolicy *b)
{
	return a == b || (IS_ENABLED(CONFIG_NUMA) && kernel_function(__mpol_equal)(a, b));
}

/* Returns why all of @owner's calls must trap, such as for a tracer to see them, or 0. */
enum memsc_bounce memsc_context_must_trap(struct task_struct *owner)
{
	unsigned long work = memsc_arch_entry_work(owner);

	if (!READ_ONCE(memsc_enabled))
		return MEMSC_BOUNCE_DISABLED;
	if (memsc_seccomp_bars(owner))
		return MEMSC_BOUNCE_SECCOMP;
	if ((work & MEMSC_WORK_TRACED) || READ_ONCE(owner->ptrace))
		return MEMSC_BOUNCE_TRACED;
	if ((work & MEMSC_WORK_AUDIT) && READ_ONCE(*memsc_audit_rules))
		return MEMSC_BOUNCE_AUDIT;
	return 0;
}

/* Returns why no worker may serve @owner, a thread of this process, or 0. */
enum memsc_bounce memsc_context_barred(struct task_struct *owner)
{
	return memsc_context_must_trap(owner) ?: memsc_arch_bars(owner) ? MEMSC_BOUNCE_PKEYS : 0;
}

/* Whether @other and the current thread differ in nothing but credentials. */
bool memsc_context_matches(struct task_struct *other)
{
	bool same;

	if (memsc_context_objects_differ(other) || !memsc_seccomp_matches(other))
		return false;
	if (!memsc_context_policies_differ(other))
		return true;

	task_lock(other);
	same = io_priority(other) == io_priority(current) &&
	       same_memory_policy(memsc_mempolicy_of(other), memsc_mempolicy_of(current)) &&
	       (other->policy == SCHED_IDLE) == (current->policy == SCHED_IDLE);
	task_unlock(other);
	return same;
}

/*
 * Gives the worker the credentials that @owner has now. Threads often have equal copies, or change
 * theirs for good, so credentials follow the call instead of dividing the pools.
 *
 * Both pointers change, as security modules read either. commit_creds() would also reset the
 * process's dumpable flag. The count of a user's threads is left to memsc_user_ids_refresh().
 */
void memsc_context_adopt(struct task_struct *owner)
{
	const struct cred *old = current_cred(), *cred;

	if (rcu_access_pointer(owner->real_cred) == old)
		return;
	cred = get_task_cred(owner);
	rcu_assign_pointer(current->real_cred, cred);
	rcu_assign_pointer(current->cred, get_cred(cred));
	put_cred(old);
	put_cred(old);
}

/* Drops the mask that the creator gave sched_setaffinity(). From Linux 6.2 it narrows all later ones. */
static void forget_affinity(struct task_struct *unstarted)
{
	cpumask_t *asked_for;

	raw_spin_lock_irq(&unstarted->pi_lock);
	asked_for = unstarted->user_cpus_ptr;
	unstarted->user_cpus_ptr = NULL;
	raw_spin_unlock_irq(&unstarted->pi_lock);
	kfree(asked_for);
}

/* Adjusts what a new worker has inherited from the current thread. */
void memsc_context_inherit(struct task_struct *unstarted)
{
	memsc_arch_deny_pkeys(unstarted);
	forget_affinity(unstarted);
	/* A real-time worker would starve the scanner, and other processes' workers. */
	if (unstarted->policy == SCHED_FIFO || unstarted->policy == SCHED_RR)
		sched_set_normal(unstarted, task_nice(current));
	else
		set_user_nice(unstarted, task_nice(current));
}
