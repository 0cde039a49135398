/* SPDX-License-Identifier: MIT */
/*
 * The way from a trampoline to the router and back. It stands in for one
 * `syscall` instruction, so it may change only %rax, %rcx, %r11 and the flags,
 * and must stay off the red zone. No code that it calls uses vector registers.
 *
 * To the unwinder, it is a function that was called from the site.
 */
#include "plan.h"
#include "fastpath-x86_64.inc"
#include "symbols.h"

#define RED_ZONE 128

/* struct site_frame, from %rbp */
#define FRAME_ARGS 8
#define FRAME_RAX 56
#define FRAME_RESUME 64

.macro function name
	.globl \name
	.hidden \name
	.type \name, @function
\name:
	.cfi_startproc
	.cfi_def_cfa_offset 0
	.cfi_register rip, rcx
.endm

#define DW_CFA_expression 0x10
#define DW_CFA_val_expression 0x16
#define DW_REG_RCX 2
#define DW_REG_RIP 16
#define DW_OP_const1s 0x09
#define DW_OP_and 0x1a
#define DW_OP_plus_uconst 0x23
#define DW_OP_breg0 0x70

/* Tells the unwinder that the return address is just past %rcx. */
.macro at_site
	.cfi_escape DW_CFA_val_expression, DW_REG_RIP, 2, DW_OP_breg0 + DW_REG_RCX, PLAN_SITE_SIZE
.endm

.macro end name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro save register
	push %\register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset \register, 0
.endm

.macro restore register
	pop %\register
	.cfi_adjust_cfa_offset -8
	.cfi_restore \register
.endm

/* The first copy of %rcx is for the unwinder, since the frame's may change. */
.macro make_frame
	at_site
	add $PLAN_SITE_SIZE, %rcx
	.cfi_register rip, rcx
	lea -RED_ZONE(%rsp), %rsp
	.cfi_adjust_cfa_offset RED_ZONE
	push %rcx
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset rip, 0
	.irp register, rcx, rax, r9, r8, r10, rdx, rsi, rdi, rbp
	save \register
	.endr
	mov %rsp, %rbp
	.cfi_def_cfa_register rbp
	sub $8, %rsp
	and $-16, %rsp
.endm

.macro resume
	mov %rbp, %rsp
	.cfi_def_cfa_register rsp
	.irp register, rbp, rdi, rsi, rdx, r10, r8, r9, rax, r11
	restore \register
	.endr
	pop %rcx
	.cfi_adjust_cfa_offset -8
	.cfi_register rip, rcx
	lea RED_ZONE(%rsp), %rsp
	.cfi_adjust_cfa_offset -RED_ZONE
	jmp *%r11
.endm

/* Beside memsc_route(), since every call passes both. */
	.section .text.hot, "ax", @progbits

/* The registers are set for the call, and %rcx is the address of the site. */
function entry_enter_backoff
	at_site
	fastpath_test entry_enter
	jmp *%rcx
end entry_enter_backoff

/* The same, with no fast-path test. */
function entry_enter
	make_frame
	/* As thread_has_storage() does. */
	mov %fs:0, %rdi
	test %rdi, %rdi
	jz 1f
	cmp %fs:16, %rdi
	jne 1f
	add preload_thread@gottpoff(%rip), %rdi
	mov %rax, %rsi
	lea FRAME_ARGS(%rbp), %rdx
	xor %ecx, %ecx
	mov %rsp, %r8
	call memsc_route
	test %al, %al
	jz 1f
	mov (%rsp), %rax
	mov %rax, FRAME_RAX(%rbp)
	.cfi_remember_state
	resume
	.cfi_restore_state
1:	subq $PLAN_SITE_SIZE, FRAME_RESUME(%rbp)
	resume
end entry_enter

	.text

/* For any call, with the trampoline's own copy of the site in %r11. */
function entry_enter_any
	at_site
	cmp $SYMBOL_NR_CALLS, %rax
	jae 1f
	bt %rax, entry_fastpath_calls(%rip)
	jc entry_enter_backoff
1:	make_frame
	lea FRAME_ARGS(%rbp), %rdi
	mov %r11, %rsi
	call entry_route_clone
	resume
end entry_enter_any

/* An ordinary function. None of its calls is a hook. */
	.globl entry_cancellable
	.hidden entry_cancellable
	.type entry_cancellable, @function
entry_cancellable:
	.cfi_startproc
	fastpath_test entry_route_cancellable
	jmp *entry_libc_cancellable(%rip)
end entry_cancellable

/* Both sides of a vfork come here, the child first. It may have no stack. */
function entry_vfork_return
	test %rax, %rax
	jz 1f
	mov preload_thread@gottpoff(%rip), %r11
	decl %fs:(%r11)
1:	jmp *%rcx
end entry_vfork_return

/*
 * Room for the trampolines. It is inside the library so that unwinders find its
 * description: the return address is at (%rip & -PLAN_SLOT_SIZE) +
 * PLAN_CODE_SIZE. It is part of the file, since each further mapping would slow
 * the start of every program, and counts as data, which puts it after the rest.
 */
	.section .trampolines, "a", @progbits
	.balign 4096
function entry_trampolines
	.cfi_escape DW_CFA_expression, DW_REG_RIP, 7, DW_OP_breg0 + DW_REG_RIP, 0, \
		DW_OP_const1s, -PLAN_SLOT_SIZE, DW_OP_and, DW_OP_plus_uconst, PLAN_CODE_SIZE
	.fill PLAN_MAX_PATCHES * PLAN_SLOT_SIZE, 1, 0xcc
end entry_trampolines

	.section .note.GNU-stack, "", @progbits
