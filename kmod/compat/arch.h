/* SPDX-License-Identifier: GPL-2.0 */
/* What the module needs to know about the processor. */
#ifndef MEMSC_ARCH_H
#define MEMSC_ARCH_H

#include <linux/nospec.h>
#include <linux/pkeys.h>
#include <linux/ptrace.h>

#include "symbols.h"

/* What the kernel does on each of a thread's traps, in memsc_arch_entry_work(). */
#ifdef CONFIG_GENERIC_ENTRY
#define MEMSC_WORK_FLAGS syscall_work
#define MEMSC_WORK_SECCOMP SYSCALL_WORK_SECCOMP
#define MEMSC_WORK_AUDIT SYSCALL_WORK_SYSCALL_AUDIT
#define MEMSC_WORK_TRACED \
	(SYSCALL_WORK_SYSCALL_TRACE | SYSCALL_WORK_SYSCALL_EMU | SYSCALL_WORK_SYSCALL_USER_DISPATCH)
#else
#define MEMSC_WORK_FLAGS flags
#define MEMSC_WORK_SECCOMP _TIF_SECCOMP
#define MEMSC_WORK_AUDIT _TIF_SYSCALL_AUDIT
#define MEMSC_WORK_TRACED (_TIF_SYSCALL_TRACE | _TIF_SYSCALL_EMU)
#endif

static __always_inline unsigned long memsc_arch_entry_work(struct task_struct *task)
{
	return READ_ONCE(task_thread_info(task)->MEMSC_WORK_FLAGS);
}

#if defined(CONFIG_X86_64)

#include <asm/pkru.h>

/* Runs the kernel's own handler. @regs is scratch space, zero apart from earlier calls. */
static inline long memsc_arch_call(struct pt_regs *regs, unsigned int nr, const u64 args[6])
{
	regs->orig_ax = nr;
	regs->di = args[0];
	regs->si = args[1];
	regs->dx = args[2];
	regs->r10 = args[3];
	regs->r8 = args[4];
	regs->r9 = args[5];
	return kernel_function(x64_sys_call)(regs, nr);
}

/* The first argument of a function call in user mode. */
static inline unsigned long memsc_arch_first_argument(const struct pt_regs *regs)
{
	return regs->di;
}

/*
 * Sets the number of the call that the thread appears to be in, and returns the old one. After a
 * page fault it is -1, which has the bit by which in_compat_syscall() knows an x32 call.
 */
static inline long memsc_arch_swap_call(struct pt_regs *regs, long nr)
{
	long old = regs->orig_ax;

	regs->orig_ax = nr;
	return old;
}

/* Nonzero if @owner's access to memory follows rules that no entry can carry. */
static inline unsigned int memsc_arch_bars(struct task_struct *owner)
{
	return 0;
}

/* The process's protection keys. A thread's rights to them are in a register of its own. */
static inline unsigned int memsc_arch_keys_in_use(void)
{
#ifdef CONFIG_X86_INTEL_MEMORY_PROTECTION_KEYS
	return READ_ONCE(mm_pkey_allocation_map(current->mm)) & ~1;
#else
	return 0;
#endif
}

/* Pages keep their key after it is freed, so a worker starts with access to the default key alone. */
#define MEMSC_DEFAULT_KEY_ONLY 0x55555554

static inline bool memsc_arch_has_key_rights(void)
{
	return cpu_feature_enabled(X86_FEATURE_OSPKE) && read_pkru() != MEMSC_DEFAULT_KEY_ONLY;
}

static inline void memsc_arch_set_key_rights(u32 rights)
{
	write_pkru(rights);
}

static inline void memsc_arch_deny_pkeys(struct task_struct *unstarted)
{
	if (cpu_feature_enabled(X86_FEATURE_OSPKE))
		unstarted->thread.pkru = MEMSC_DEFAULT_KEY_ONLY;
}

/* Nonzero if @other and the current thread read a pointer differently. */
static __always_inline unsigned long memsc_arch_addressing_differs(struct task_struct *other)
{
	return 0;
}

/* Nothing after this runs ahead of the tests before it. */
static __always_inline void memsc_arch_stop_speculation(void)
{
	barrier_nospec();
}

/* The instruction in which a ring's spins are counted. */
static __always_inline void memsc_arch_pause(void)
{
	cpu_relax();
}

#elif defined(CONFIG_ARM64) && PAGE_SHIFT == 12

/* The same for arm64, whose own dispatcher also calls through this table. */
static inline long memsc_arch_call(struct pt_regs *regs, unsigned int nr, const u64 args[6])
{
	memcpy(regs->regs, args, 6 * sizeof(*args));
	regs->orig_x0 = args[0];
	regs->syscallno = nr;
	return memsc_call_table[array_index_nospec(nr, __NR_syscalls)](regs);
}

static inline unsigned long memsc_arch_first_argument(const struct pt_regs *regs)
{
	return regs->regs[0];
}

static inline long memsc_arch_swap_call(struct pt_regs *regs, long nr)
{
	return nr;
}

/* Permission overlays, and memory tags, for which each thread takes its own faults. */
static inline unsigned int memsc_arch_bars(struct task_struct *owner)
{
	unsigned int keys = 0;

#ifdef CONFIG_ARM64_POE
	keys = READ_ONCE(mm_pkey_allocation_map(current->mm)) & ~1;
#endif
#ifdef CONFIG_ARM64_MTE
	keys |= READ_ONCE(owner->thread.mte_ctrl) &
		(MTE_CTRL_TCF_SYNC | MTE_CTRL_TCF_ASYNC | MTE_CTRL_TCF_ASYMM);
#endif
	return keys;
}

static inline unsigned int memsc_arch_keys_in_use(void)
{
	return 0;
}

#define MEMSC_DEFAULT_KEY_ONLY 0

static inline bool memsc_arch_has_key_rights(void)
{
	return false;
}

static inline void memsc_arch_set_key_rights(u32 rights)
{
}

/* The kernel has already denied them. A thread that checks tags is barred, and so starts no worker. */
static inline void memsc_arch_deny_pkeys(struct task_struct *unstarted)
{
}

static __always_inline unsigned long memsc_arch_addressing_differs(struct task_struct *other)
{
	return (read_task_thread_flags(other) ^ read_thread_flags()) & BIT(TIF_TAGGED_ADDR);
}

/* Here barrier_nospec() does nothing. */
static __always_inline void memsc_arch_stop_speculation(void)
{
	spec_bar();
}

/* On most cores cpu_relax() takes no time. */
static __always_inline void memsc_arch_pause(void)
{
	isb();
}

#else
#error "memsc supports x86-64, and arm64 with pages of 4 KiB"
#endif

#endif
