// SPDX-License-Identifier: MIT
#include "switch.h"

#include <sys/auxv.h>

#include "labels.h"

#define ARCH_SET_FS 0x1002
#define HWCAP2_FSGSBASE 2

/* What a fiber that is not running has on top of its stack. tools/memsc-gdb.py reads this too. */
struct saved_registers {
	void *r15, *r14, *r13, *r12, *rbx, *rbp;
	void (*return_address)(void);
};

memsc_hidden void memsc_switch_first(void);

/* clang-format off */
__asm__(".pushsection .text\n"
	".globl memsc_switch_stacks, memsc_switch_first\n"
	".hidden memsc_switch_stacks, memsc_switch_first\n"
	".type memsc_switch_stacks, @function\n"
	"memsc_switch_stacks:\n"
	".cfi_startproc\n"
	".irp name, rbp, rbx, r12, r13, r14, r15\n"
	"	push %\\name\n"
	"	.cfi_adjust_cfa_offset 8\n"
	"	.cfi_rel_offset %\\name, 0\n"
	".endr\n"
	"	mov %rsp, (%rdi)\n"
	"	mov %rsi, %rsp\n"
	".irp name, r15, r14, r13, r12, rbx, rbp\n"
	"	pop %\\name\n"
	"	.cfi_adjust_cfa_offset -8\n"
	"	.cfi_restore %\\name\n"
	".endr\n"
	"	ret\n"
	".cfi_endproc\n"
	".size memsc_switch_stacks, . - memsc_switch_stacks\n"

	".type memsc_switch_first, @function\n"
	"memsc_switch_first:\n"
	".cfi_startproc\n"
	".cfi_undefined %rip\n"
	"	mov %r12, %rdi\n"
	"	mov %r13, %rsi\n"
	"	call *%rbx\n"
	"	hlt\n"
	".cfi_endproc\n"
	".size memsc_switch_first, . - memsc_switch_first\n"
	".popsection");
/* clang-format on */

void memsc_switch_prepare(struct memsc_fiber *fiber, void *stack,
			  void (*entry)(int (*)(void *), void *), int (*function)(void *),
			  void *argument)
{
	struct saved_registers *saved = (struct saved_registers *)((uintptr_t)stack & -16UL) - 1;

	*saved = (struct saved_registers){
		.rbx = entry,
		.r12 = function,
		.r13 = argument,
		.return_address = memsc_switch_first,
	};
	fiber->stack_pointer = saved;
	save_fp_environment(fiber);
}

void memsc_switch_slowly(const struct memsc_fiber *from, const struct memsc_fiber *to)
{
	if (read_once(memsc_scheduler.metered))
		memsc_labels_switch(from, to);
	if (memsc_scheduler.has_fsgsbase)
		write_thread_pointer(to);
	else
		memsc_trap(__NR_arch_prctl, ARCH_SET_FS, to->thread);
}

bool memsc_switch_has_fsgsbase(void)
{
	int saved_errno = errno;
	bool has = host_getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;

	errno = saved_errno;
	return has;
}
