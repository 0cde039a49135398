// SPDX-License-Identifier: GPL-2.0
/*
 * Makes patching kernel text safe in a guest on QEMU's multi-threaded emulator.
 *
 * To change a static key, a static call or a tracepoint, the kernel puts an
 * int3 on the instruction, and replaces that last. If another virtual CPU is
 * translating the same code just then, QEMU can miss the write and keep the
 * int3 for good. The kernel then dies with "Oops: int3" at an address that
 * holds none, or on 6.1 loops there, with or without memsc.
 *
 * Another write to that byte makes QEMU translate it again.
 */
#include <linux/ftrace.h>
#include <linux/kdebug.h>
#include <linux/module.h>
#include <linux/notifier.h>
#include <linux/percpu.h>
#include <linux/version.h>
#include <asm/processor-flags.h>
#include <asm/special_insns.h>
#include <asm/text-patching.h>

static DEFINE_PER_CPU(u8 *, last_int3);

/* Interrupts are off. write_cr0() would refuse to lift write protection. */
static void rewrite_in_place(u8 *text)
{
	unsigned long cr0 = native_read_cr0();

	asm volatile("mov %1, %%cr0; lock orb $0, %0; mov %2, %%cr0"
		     : "+m"(*text)
		     : "r"(cr0 & ~X86_CR0_WP), "r"(cr0)
		     : "cc", "memory");
}

/* Sees only the traps that text patching and kprobes have not claimed. */
static int retranslate(struct notifier_block *block, unsigned long event, void *data)
{
	struct pt_regs *regs = ((struct die_args *)data)->regs;
	bool is_int3;
	u8 *text;

	if (event != DIE_INT3 || user_mode(regs))
		return NOTIFY_DONE;

	/* An int3 may belong to a patch that has only just begun. A stray one traps twice. */
	text = (u8 *)regs->ip - INT3_INSN_SIZE;
	is_int3 = READ_ONCE(*text) == INT3_INSN_OPCODE;
	if (is_int3 && this_cpu_read(last_int3) == text)
		return NOTIFY_DONE;
	*this_cpu_ptr(&last_int3) = is_int3 ? text : NULL;

	rewrite_in_place(text);
	regs->ip = (unsigned long)text;
	return NOTIFY_STOP;
}

static struct notifier_block notifier = {
	.notifier_call = retranslate,
	.priority = INT_MIN,
};

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 12, 0)
/* On 6.1 kprobes claims these traps and restarts the instruction, unchanged. */
static void before_kprobes(unsigned long ip, unsigned long parent_ip, struct ftrace_ops *ops,
			   struct ftrace_regs *call)
{
	struct pt_regs *regs = (struct pt_regs *)ftrace_get_regs(call)->di;
	u8 *text = (u8 *)regs->ip - INT3_INSN_SIZE;

	if (!user_mode(regs) && READ_ONCE(*text) != INT3_INSN_OPCODE)
		rewrite_in_place(text);
}

static struct ftrace_ops kprobes_hook = {
	.func = before_kprobes,
	.flags = FTRACE_OPS_FL_SAVE_REGS,
};

static int __init hook_kprobes(void)
{
	char name[] = "kprobe_int3_handler";
	int err = ftrace_set_filter(&kprobes_hook, name, strlen(name), 1);

	return err ?: register_ftrace_function(&kprobes_hook);
}
#else
static int __init hook_kprobes(void)
{
	return 0;
}
#endif

static int __init tcg_int3_init(void)
{
	return hook_kprobes() ?: register_die_notifier(&notifier);
}
module_init(tcg_int3_init);

MODULE_DESCRIPTION("Recover from stale int3 translations in QEMU");
MODULE_LICENSE("GPL");
