/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A ring must not let a thread do more than a trap would. So before each call the worker checks
 * that nothing watches the owner's calls, and that it has the owner's context.
 */
#ifndef MEMSC_CONTEXT_H
#define MEMSC_CONTEXT_H

#include <linux/cred.h>
#include <linux/sched.h>

#include "arch.h"
#include "memsc_abi.h"

enum memsc_bounce memsc_context_barred(struct task_struct *owner);
bool memsc_context_matches(struct task_struct *other);
void memsc_context_adopt(struct task_struct *owner);

void memsc_context_wear(const struct cred *cred);
void memsc_context_inherit(struct task_struct *unstarted);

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
 * Zero if @other and the current thread share these. Each pointer is pinned on this side, so an
 * equal address is the same object.
 */
static __always_inline unsigned long memsc_context_objects_differ(struct task_struct *other)
{
	struct task_struct *self = current;

	return ((unsigned long)READ_ONCE(other->mm) ^ (unsigned long)self->mm) |
	       ((unsigned long)READ_ONCE(other->files) ^ (unsigned long)self->files) |
	       ((unsigned long)READ_ONCE(other->fs) ^ (unsigned long)self->fs) |
	       ((unsigned long)READ_ONCE(other->nsproxy) ^ (unsigned long)self->nsproxy) |
	       (memsc_cgroups_of(other) ^ memsc_cgroups_of(self)) |
	       memsc_arch_addressing_differs(other) |
	       (READ_ONCE(other->personality) ^ self->personality) |
	       (READ_ONCE(other->static_prio) ^ self->static_prio) |
	       ((READ_ONCE(other->atomic_flags) ^ self->atomic_flags) & BIT(PFA_NO_NEW_PRIVS));
}

/* Likewise, but these may be equal without being shared. */
static __always_inline unsigned long memsc_context_policies_differ(struct task_struct *other)
{
	struct task_struct *self = current;

	return ((unsigned long)READ_ONCE(other->io_context) ^ (unsigned long)self->io_context) |
	       ((unsigned long)memsc_mempolicy_of(other) ^
		(unsigned long)memsc_mempolicy_of(self)) |
	       (READ_ONCE(other->policy) ^ self->policy);
}

/*
 * The usual case, for every call, with one branch: if true, @owner is not barred, has no filter
 * and matches, and there are no credentials to adopt.
 */
static __always_inline bool memsc_context_is_plain(struct task_struct *owner)
{
	unsigned long work = memsc_arch_entry_work(owner);

	return !((work & (MEMSC_WORK_SECCOMP | MEMSC_WORK_TRACED)) | READ_ONCE(owner->ptrace) |
		 READ_ONCE(*memsc_audit_rules) | memsc_arch_pkeys(owner) |
		 memsc_context_objects_differ(owner) | memsc_context_policies_differ(owner) |
		 ((unsigned long)rcu_access_pointer(owner->real_cred) ^
		  (unsigned long)rcu_access_pointer(current->cred)));
}

#endif
