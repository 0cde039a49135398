/* SPDX-License-Identifier: MIT */
/* The instructions of symbols.S, for x86-64. */

#define OLDEST 2.2.5

#include "fastpath-x86_64.inc"

/* The next definition is unknown until the stub's first call has been dispatched. */
.macro bypass test
	mov symbols_next + 8 * count(%rip), %r11
	and symbols_bypass + 8 * \test(%rip), %r11
	jz 1f
	jmp *%r11
1:
.endm

.macro usual_stub test
	.if \test == SYMBOL_TEST_BY_NUMBER
	cmp $SYMBOL_NR_CALLS, %rdi
	jae 8f
	lea memsc_call_traits(%rip), %r11
	testw $SYMBOL_T_HOOK, (%r11, %rdi, 2)
	jnz 8f
	cmp $__NR_close, %rdi
	je 7f
	bypass SYMBOL_TEST_BACKOFF
7:	bypass SYMBOL_TEST_SENDS
	.elseif \test != SYMBOL_TEST_NONE
	bypass \test
	.endif
	.if \test != SYMBOL_TEST_NONE
	cmpq $0, symbols_next + 8 * count(%rip)
	je 9f
	fastpath_test 9f
	jmp *symbols_next + 8 * count(%rip)
	.endif
	.if \test == SYMBOL_TEST_NONE || \test == SYMBOL_TEST_BY_NUMBER
8:	bypass SYMBOL_TEST_NONE
	.endif
9:	mov $count, %r11d
	jmp dispatch
.endm

.macro vfork_stub test
	.cfi_startproc
	mov preload_thread@gottpoff(%rip), %rax
	cmpl $0, %fs:(%rax)
	jne 2f
	incl %fs:(%rax)
	mov vfork_return@gottpoff(%rip), %rax
	popq %fs:(%rax)
	.cfi_remember_state
	.cfi_undefined rip
	call 2f
	mov vfork_return@gottpoff(%rip), %rcx
	mov %fs:(%rcx), %rcx
	test %eax, %eax
	jnz 1f
	/* As in glibc, the child must not return: it shares its parent's shadow stack. */
	jmp *%rcx
1:	push %rcx
	.cfi_restore_state
	mov preload_thread@gottpoff(%rip), %rcx
	decl %fs:(%rcx)
	ret
2:	usual_stub \test
	.cfi_endproc
.endm

/*
 * Makes a struct call. Its result holds %rax meanwhile, which a variadic
 * function needs. Arguments in vector registers stay where they are.
 */
	.text
	.type dispatch, @function
dispatch:
	.cfi_startproc
	.irp register, rax, r9, r8, rcx, rdx, rsi, rdi
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	mov %r11d, %edi
	mov %rsp, %rsi
	call symbols_dispatch
	mov %rax, %r11
	.irp register, rdi, rsi, rdx, rcx, r8, r9, rax
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
	test %r11, %r11
	jz 1f
	jmp *%r11
1:	ret
	.cfi_endproc
	.size dispatch, . - dispatch
