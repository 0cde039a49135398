/* SPDX-License-Identifier: MIT */
/* The plan for the glibc of the machine that builds the library. */
	.section .plan, "a", @progbits
	.balign 8
	.globl builtin_plan
	.hidden builtin_plan
builtin_plan:
	.incbin PLAN_FILE

	.section .note.GNU-stack, "", @progbits
