/* SPDX-License-Identifier: MIT */
/*
 * The interposed functions. Each is a stub that calls symbols_dispatch(), or
 * jumps straight to the next definition if its fast-path test allows that.
 *
 * Each is exported only under the version of glibc's that it stands in for, and
 * not as the default. So a function that a later glibc changes is left alone,
 * and musl's loader sees none of them.
 */
#include <asm/unistd.h>

#include "symbols.h"

#ifdef __x86_64__
#include "stubs-x86_64.inc"
#else
#include "stubs-arm64.inc"
#endif

	.set count, 0
	.set too_early, -1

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
.macro symbol name, version, test, handler, nr, flags, stub=usual_stub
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
	\stub \test
	.size stub_\name\()_\version, . - stub_\name\()_\version
	.set count, count + 1
.endm

/* A name is "NAME" for the oldest version, or "NAME VERSION" as on x86-64. */
.macro named test, handler, nr, flags, name, version=OLDEST
#ifdef __aarch64__
	.irp earlier, 2.3, 2.3.2, 2.3.3, 2.3.4, 2.4, 2.5, 2.7, 2.9, 2.10, 2.11, 2.12, 2.13, 2.14, 2.15
	.ifc \version, \earlier
	.set too_early, count
	.endif
	.endr
	.if too_early == count
	symbol \name, OLDEST, \test, \handler, \nr, \flags
	.exitm
	.endif
#endif
	symbol \name, \version, \test, \handler, \nr, \flags
.endm

.macro tested test, handler, nr, flags, names:vararg
	.irp name, \names
	named \test, \handler, \nr, \flags, \name
	.endr
.endm

.macro serve handler, nr, flags, names:vararg
	tested SYMBOL_TEST_BACKOFF, \handler, \nr, \flags, \names
.endm

.macro hook handler, nr, flags, names:vararg
	tested SYMBOL_TEST_NONE, \handler, \nr, \flags, \names
.endm

/* Functions whose arguments are those of the system call. */
.macro plain nr, names:vararg
	serve interpose_plain, \nr, 0, \names
.endm

.macro cancels nr, names:vararg
	serve interpose_plain, \nr, SYMBOL_CANCELS, \names
.endm

.macro sends nr, names:vararg
	tested SYMBOL_TEST_SENDS, interpose_plain, \nr, SYMBOL_CANCELS, \names
.endm

.macro plain_hook nr, names:vararg
	hook interpose_plain, \nr, 0, \names
.endm

/* Functions that start a program. The form is one of SYMBOL_EXEC_*. */
.macro execs form, flags, names:vararg
	hook none, SYMBOL_NO_CALL, (\flags|(\form<<SYMBOL_EXEC_SHIFT)), \names
.endm

/* Functions that make a thread inside glibc. */
.macro last_chance names:vararg
	hook none, SYMBOL_NO_CALL, SYMBOL_LAST_CHANCE, \names
.endm

	.text
	.cfi_startproc
#include "symbols.inc"
	.cfi_endproc

/*
 * vfork() must suspend the thread until the parent goes on, even while the
 * library is dormant. The child destroys the stack, so the return address waits
 * in TLS. Inside a suspension, the stub has nothing to do.
 */
	symbol vfork, OLDEST, SYMBOL_TEST_NONE, none, SYMBOL_NO_CALL, 0, vfork_stub
	symbol __vfork, OLDEST, SYMBOL_TEST_NONE, none, SYMBOL_NO_CALL, 0, vfork_stub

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
