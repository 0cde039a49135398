/* SPDX-License-Identifier: MIT */
/* The instructions of symbols.S, for x86-64. */

#define OLDEST 2.2.5

.macro usual_stub handler, flags
	mov symbols_next + 8 * count(%rip), %r11
	.ifc \handler, none
	and symbols_pass_counted(%rip), %r11
	.else
	and symbols_pass_all(%rip), %r11
	.endif
	jz 1f
	jmp *%r11
1:	mov $count, %r11d
	jmp dispatch
.endm

.macro vfork_stub handler, flags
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
	pushq %fs:(%rcx)
	.cfi_restore_state
	test %eax, %eax
	jz 1f
	mov preload_thread@gottpoff(%rip), %rcx
	decl %fs:(%rcx)
1:	ret
2:	usual_stub \handler, \flags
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
