/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A thread's context is whatever decides what its calls may do and what they mean. A ring must not let
 * a thread do more than a trap would, so the worker checks that nothing watches the owner's calls,
 * and that it has the owner's context.
 */
#ifndef MEMSC_CONTEXT_H
#define MEMSC_CONTEXT_H

#include <linux/audit.h>
#include <linux/cred.h>
#include <linux/sched.h>

#include "compat/arch.h"
#include "memsc_abi.h"

enum memsc_bounce memsc_context_must_trap(struct task_struct *owner);
enum memsc_bounce memsc_context_barred(struct task_struct *owner);
bool memsc_context_matches(struct task_struct *other);
void memsc_context_adopt(struct task_struct *owner);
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
 * Adds the bits in which two words differ to @sum. Left to itself, the compiler loads all the words
 * of a context first, and has to keep half of them on the stack.
 */
static __always_inline void __memsc_compare(unsigned long *sum, unsigned long a, unsigned long b)
{
	*sum |= a ^ b;
	asm volatile("" : "+r"(*sum));
}

#define memsc_compare(sum, a, b) __memsc_compare(&(sum), (unsigned long)(a), (unsigned long)(b))

/*
 * Zero if @other and the current thread share memory, files, namespaces and the like. The current
 * thread holds each object, so an equal address is the same object.
 */
static __always_inline unsigned long memsc_context_objects_differ(struct task_struct *other)
{
	struct task_struct *self = current;
	unsigned long sum = memsc_arch_addressing_differs(other);

	sum |= (READ_ONCE(other->atomic_flags) ^ self->atomic_flags) & BIT(PFA_NO_NEW_PRIVS);
	/* This stands for PR_SET_IO_FLUSHER, whose PF_MEMALLOC_NOIO also changes during calls. */
	sum |= (READ_ONCE(other->flags) ^ self->flags) & PF_LOCAL_THROTTLE;
	memsc_compare(sum, READ_ONCE(other->mm), self->mm);
	memsc_compare(sum, READ_ONCE(other->files), self->files);
	memsc_compare(sum, READ_ONCE(other->fs), self->fs);
	memsc_compare(sum, READ_ONCE(other->nsproxy), self->nsproxy);
	memsc_compare(sum, memsc_cgroups_of(other), memsc_cgroups_of(self));
	memsc_compare(sum, READ_ONCE(other->personality), self->personality);
	memsc_compare(sum, (u32)READ_ONCE(other->static_prio), (u32)self->static_prio);
	/* Audit records name the session and login ids, even without rules. Both change together. */
	memsc_compare(sum, audit_get_sessionid(other), audit_get_sessionid(self));
	return sum;
}

/* Zero if the threads share their policies for I/O, memory and the CPU. Unshared ones may be equal. */
static __always_inline unsigned long memsc_context_policies_differ(struct task_struct *other)
{
	struct task_struct *self = current;
	unsigned long sum = 0;

	memsc_compare(sum, READ_ONCE(other->io_context), self->io_context);
	memsc_compare(sum, memsc_mempolicy_of(other), memsc_mempolicy_of(self));
	memsc_compare(sum, READ_ONCE(other->policy), self->policy);
	return sum;
}

/*
 * The usual case, for every call, with one branch: if true, @owner is not barred, has no filter
 * and matches, and there are no credentials to adopt.
 */
static __always_inline bool memsc_context_is_plain(struct task_struct *owner)
{
	unsigned long sum = memsc_arch_entry_work(owner) & (MEMSC_WORK_SECCOMP | MEMSC_WORK_TRACED);

	sum |= READ_ONCE(owner->ptrace) | READ_ONCE(*memsc_audit_rules) | memsc_arch_bars(owner);
	memsc_compare(sum, rcu_access_pointer(owner->real_cred), current_cred());
	return !(sum | memsc_context_objects_differ(owner) | memsc_context_policies_differ(owner));
}

#endif
