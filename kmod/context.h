/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A ring must not let a thread do more than a trap would. So before each call the worker checks
 * that nothing watches or filters the owner's calls, and that it has the owner's context.
 */
#ifndef MEMSC_CONTEXT_H
#define MEMSC_CONTEXT_H

#include <linux/cred.h>
#include <linux/sched.h>

#include "arch.h"
#include "memsc_abi.h"

#define MEMSC_WORK_TRACED \
	(SYSCALL_WORK_SYSCALL_TRACE | SYSCALL_WORK_SYSCALL_EMU | SYSCALL_WORK_SYSCALL_USER_DISPATCH)

bool memsc_context_same_policies(struct task_struct *other);
void memsc_context_wear(const struct cred *cred);
void memsc_context_inherit(struct task_struct *unstarted);

/* Why no worker at all may serve @owner, which is in this process, or 0. */
static __always_inline enum memsc_bounce memsc_context_barred(struct task_struct *owner)
{
	unsigned long work = READ_ONCE(task_thread_info(owner)->syscall_work);

	if (unlikely(work & SYSCALL_WORK_SECCOMP))
		return MEMSC_BOUNCE_SECCOMP;
	if (unlikely((work & MEMSC_WORK_TRACED) | READ_ONCE(owner->ptrace)))
		return MEMSC_BOUNCE_TRACED;
	if (unlikely(READ_ONCE(*memsc_audit_rules)) && (work & SYSCALL_WORK_SYSCALL_AUDIT))
		return MEMSC_BOUNCE_AUDIT;
	if (unlikely(memsc_arch_uses_pkeys(current->mm)))
		return MEMSC_BOUNCE_PKEYS;
	return 0;
}

static __always_inline unsigned long memsc_cgroups_of(struct task_struct *task)
{
#ifdef CONFIG_CGROUPS
	return (unsigned long)rcu_access_pointer(task->cgroups);
#else
	return 0;
#endif
}

static __always_inline struct mempolicy *memsc_mempolicy_of(struct task_struct *task)
{
#ifdef CONFIG_NUMA
	return READ_ONCE(task->mempolicy);
#else
	return NULL;
#endif
}

/*
 * Whether @other and the current thread differ in nothing but credentials. Each pointer is pinned
 * on this side, so an equal address is the same object. The differences are gathered without
 * branches, because this runs for every call.
 */
static __always_inline bool memsc_context_matches(struct task_struct *other)
{
	struct task_struct *self = current;
	unsigned long differs;

	differs = (unsigned long)READ_ONCE(other->mm) ^ (unsigned long)self->mm;
	differs |= (unsigned long)READ_ONCE(other->files) ^ (unsigned long)self->files;
	differs |= (unsigned long)READ_ONCE(other->fs) ^ (unsigned long)self->fs;
	differs |= (unsigned long)READ_ONCE(other->nsproxy) ^ (unsigned long)self->nsproxy;
	differs |= memsc_cgroups_of(other) ^ memsc_cgroups_of(self);
	differs |= READ_ONCE(other->personality) ^ self->personality;
	differs |= READ_ONCE(other->static_prio) ^ self->static_prio;
	differs |= (READ_ONCE(other->atomic_flags) ^ self->atomic_flags) & BIT(PFA_NO_NEW_PRIVS);
	if (unlikely(differs))
		return false;

	differs = (unsigned long)READ_ONCE(other->io_context) ^ (unsigned long)self->io_context;
	differs |=
		(unsigned long)memsc_mempolicy_of(other) ^ (unsigned long)memsc_mempolicy_of(self);
	differs |= READ_ONCE(other->policy) ^ self->policy;
	return likely(!differs) || memsc_context_same_policies(other);
}

/*
 * Gives the worker the credentials that @owner has now. Threads often have equal copies, or change
 * theirs for good, so credentials follow the call instead of dividing the pools.
 */
static __always_inline void memsc_context_adopt(struct task_struct *owner)
{
	if (unlikely(rcu_access_pointer(owner->real_cred) != rcu_access_pointer(current->cred))) {
		const struct cred *cred = get_task_cred(owner);

		memsc_context_wear(cred);
		put_cred(cred);
	}
}

#endif
