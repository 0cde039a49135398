/* SPDX-License-Identifier: MIT */
/*
 * The interposed functions. Each is a stub that calls symbols_dispatch(), or
 * jumps straight to the next definition once there is nothing left to do.
 *
 * Each is exported only under the version of glibc's that it stands in for, and
 * not as the default. So a function that a later glibc changes is left alone,
 * and musl's loader sees none of them.
 */
#include <asm/unistd.h>

#include "symbols.h"

	.set count, 0

	.section .rodata.symbols, "a", @progbits
	.balign 4
	.globl symbols
	.hidden symbols
symbols:

.macro string text
	.long 1f - .
	.pushsection .rodata.str, "aMS", @progbits, 1
1:	.asciz "\text"
	.popsection
.endm

/* Adds a row to the table, and its stub. */
.macro symbol name, version, handler, nr, flags, stub=usual_stub
	.section .rodata.symbols
	string \name
	string GLIBC_\version
	.ifc \handler, none
	.long 0
	.else
	.long \handler - .
	.endif
	.short \nr, \flags

	.text
	.globl stub_\name\()_\version
	.type stub_\name\()_\version, @function
	.symver stub_\name\()_\version, \name@GLIBC_\version
stub_\name\()_\version:
	\stub \handler, \flags
	.size stub_\name\()_\version, . - stub_\name\()_\version
	.set count, count + 1
.endm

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

/* A name is "NAME" for the oldest version, or "NAME VERSION". */
.macro named handler, nr, flags, name, version=2.2.5
	symbol \name, \version, \handler, \nr, \flags
.endm

.macro serve handler, nr, flags, names:vararg
	.irp name, \names
	named \handler, \nr, \flags, \name
	.endr
.endm

/* Functions whose arguments are those of the system call. */
.macro plain nr, names:vararg
	serve interpose_plain, \nr, 0, \names
.endm

.macro cancels nr, names:vararg
	serve interpose_plain, \nr, SYMBOL_CANCELS, \names
.endm

.macro counts names:vararg
	serve none, SYMBOL_NO_CALL, 0, \names
.endm

.macro wakes names:vararg
	serve none, SYMBOL_NO_CALL, SYMBOL_WAKES, \names
.endm

	.text
	.cfi_startproc
#include "symbols.inc"
	.cfi_endproc

/*
 * Makes a struct call. Its result holds %rax meanwhile, which a variadic
 * function needs. Arguments in vector registers stay where they are.
 */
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

/*
 * vfork() must suspend the thread until the parent goes on, even while the
 * library is dormant. The child destroys the stack, so the return address waits
 * in TLS. Inside a suspension, the stub has nothing to do.
 */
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

	symbol vfork, 2.2.5, none, SYMBOL_NO_CALL, 0, vfork_stub
	symbol __vfork, 2.2.5, none, SYMBOL_NO_CALL, 0, vfork_stub

	.section .rodata.symbols
	.globl symbols_end
	.hidden symbols_end
symbols_end:

	.section .tbss, "awT", @nobits
	.balign 8
vfork_return:
	.skip 8

	.bss
	.balign 8
	.globl symbols_next
	.hidden symbols_next
symbols_next:
	.skip 8 * count

	.section .note.GNU-stack, "", @progbits
