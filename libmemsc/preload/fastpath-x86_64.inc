/* SPDX-License-Identifier: MIT */
/*
 * The test of fastpath.h, for a thread that may lack storage (see thread.h). It
 * falls through if the call may trap, and changes %r11 and the flags.
 *
 * The offset is negative, so the sum carries unless that or the thread pointer is zero.
 */
.macro fastpath_test otherwise
	mov %fs:0, %r11
	cmp %fs:16, %r11
	jne \otherwise
	add memsc_fastpath_offset(%rip), %r11
	jnc \otherwise
	decl (%r11)
	js \otherwise
.endm
