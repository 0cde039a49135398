/* SPDX-License-Identifier: MIT */
/* The plan for the glibc of the machine that builds the library. */
	.section .rodata
	.balign 8
	.globl builtin_plan
	.hidden builtin_plan
builtin_plan:
	.incbin PLAN_FILE
	/* An empty file still has a magic number, which is the wrong one. */
	.quad 0

	.section .note.GNU-stack, "", @progbits
