/* SPDX-License-Identifier: MIT */
/* The instructions of symbols.S, for arm64. */

#define OLDEST 2.17

.macro load register, symbol
	adrp \register, \symbol
	ldr \register, [\register, :lo12:\symbol]
.endm

/* Leaves the address of this thread's copy in x9. */
.macro find_local symbol
	adrp x9, :gottprel:\symbol
	ldr x9, [x9, :gottprel_lo12:\symbol]
	mrs x10, tpidr_el0
	add x9, x9, x10
.endm

/* The next definition, in x16, is unknown until the stub's first call has been dispatched. */
.macro bypass test
	load x16, symbols_next+8*count
	load x17, symbols_bypass+8*\test
	tst x16, x17
	b.eq 1f
	br x16
1:
.endm

/* The test of fastpath.h, for a thread that may lack storage (see thread.h). */
.macro fastpath_test otherwise
	load x17, memsc_fastpath_offset
	cbz x17, \otherwise
	mrs x9, tpidr_el0
	cbz x9, \otherwise
	ldr x10, [x9]
	cbz x10, \otherwise
	ldr w10, [x9, x17]
	subs w10, w10, 1
	str w10, [x9, x17]
	b.mi \otherwise
.endm

.macro usual_stub test
	.if \test == SYMBOL_TEST_BY_NUMBER
	cmp x0, SYMBOL_NR_CALLS
	b.hs 8f
	adr x16, memsc_call_traits
	ldrh w16, [x16, x0, lsl 1]
	tst w16, SYMBOL_T_HOOK
	b.ne 8f
	cmp x0, __NR_close
	b.eq 7f
	bypass SYMBOL_TEST_BACKOFF
7:	bypass SYMBOL_TEST_SENDS
	.elseif \test != SYMBOL_TEST_NONE
	bypass \test
	.endif
	.if \test != SYMBOL_TEST_NONE
	cbz x16, 9f
	fastpath_test 9f
	br x16
	.endif
	.if \test == SYMBOL_TEST_NONE || \test == SYMBOL_TEST_BY_NUMBER
8:	bypass SYMBOL_TEST_NONE
	.endif
9:	mov w16, count
	b dispatch
.endm

.macro vfork_stub test
	.cfi_startproc
	find_local preload_thread
	ldr w10, [x9]
	cbnz w10, 2f
	mov w10, 1
	str w10, [x9]
	find_local vfork_return
	str x30, [x9]
	.cfi_remember_state
	.cfi_undefined x30
	bl 2f
	find_local vfork_return
	ldr x30, [x9]
	.cfi_restore_state
	cbz w0, 1f
	find_local preload_thread
	ldr w10, [x9]
	sub w10, w10, 1
	str w10, [x9]
1:	ret
2:	usual_stub \test
	.cfi_endproc
.endm

/* Makes a struct call above its frame record. Arguments in vector registers stay where they are. */
	.text
	.balign 4
	.type dispatch, @function
dispatch:
	.cfi_startproc
	stp x29, x30, [sp, -96]!
	.cfi_def_cfa_offset 96
	.cfi_offset x29, -96
	.cfi_offset x30, -88
	mov x29, sp
	stp x0, x1, [sp, 16]
	stp x2, x3, [sp, 32]
	stp x4, x5, [sp, 48]
	stp x6, x7, [sp, 64]
	mov w0, w16
	add x1, sp, 16
	bl symbols_dispatch
	mov x16, x0
	ldp x0, x1, [sp, 16]
	ldp x2, x3, [sp, 32]
	ldp x4, x5, [sp, 48]
	ldp x6, x7, [sp, 64]
	ldr x17, [sp, 80]
	ldp x29, x30, [sp], 96
	.cfi_restore x29
	.cfi_restore x30
	.cfi_def_cfa_offset 0
	cbz x16, 1f
	br x16
1:	mov x0, x17
	ret
	.cfi_endproc
	.size dispatch, . - dispatch
