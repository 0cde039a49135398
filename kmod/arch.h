/* SPDX-License-Identifier: GPL-2.0 */
/* What the module needs to know about the processor. */
#ifndef MEMSC_ARCH_H
#define MEMSC_ARCH_H

#include <linux/pkeys.h>
#include <linux/ptrace.h>

#include "symbols.h"

#ifndef CONFIG_X86_64
#error "memsc supports x86-64 only"
#endif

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

/* The keys in use. A thread's rights to them are in a register that no other core can read. */
static inline unsigned int memsc_arch_pkeys(struct mm_struct *mm)
{
#ifdef CONFIG_X86_INTEL_MEMORY_PROTECTION_KEYS
	return READ_ONCE(mm_pkey_allocation_map(mm)) & ~1;
#else
	return 0;
#endif
}

/* Pages keep their key after it is freed, so a worker gets access to the default key alone. */
static inline void memsc_arch_deny_pkeys(struct task_struct *unstarted)
{
	if (cpu_feature_enabled(X86_FEATURE_OSPKE))
		unstarted->thread.pkru = 0x55555554;
}

#endif
