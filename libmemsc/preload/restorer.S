/* SPDX-License-Identifier: MIT */
/*
 * Where the handlers that handlers.c installs return to. Unwinders and debuggers
 * know a signal frame by this name and these exact bytes, provided that no frame
 * description covers them or the byte before.
 */
#include <asm/unistd.h>

	.text
	nop
	.globl __restore_rt
	.hidden __restore_rt
	.type __restore_rt, @function
__restore_rt:
	movq $__NR_rt_sigreturn, %rax
	syscall
	.size __restore_rt, . - __restore_rt

	.section .note.GNU-stack, "", @progbits
