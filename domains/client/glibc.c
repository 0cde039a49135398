// SPDX-License-Identifier: MIT
/* What the linker puts in place of the router's functions, for the calls of a rewritten glibc. */
#include "dispatch.h"
#include "forks.h"
#include "preload/entry.h"
#include "preload/thread.h"

bool __wrap_memsc_route(struct memsc_thread *thread, long nr, const long args[6],
			const volatile int *stop, long *result);
bool __wrap_thread_suspend_for_clone(unsigned long flags);

bool __wrap_memsc_route(struct memsc_thread *thread __attribute__((unused)), long nr,
			const long args[6], const volatile int *stop, long *result)
{
	return thread_has_storage() &&
	       dispatch_diverter.call(nr, args, stop, entry_libc_cancellable, result);
}

/* If this is true, both sides of the clone go on to entry_vfork_return. */
bool __wrap_thread_suspend_for_clone(unsigned long flags __attribute__((unused)))
{
	return thread_has_storage() && forks_are_pending();
}

/* It calls forks_after(), keeps every register that a trap keeps, and stays off the red zone. */
__asm__("	.pushsection .text\n"
	"	.globl __wrap_entry_vfork_return\n"
	"	.hidden __wrap_entry_vfork_return\n"
	"__wrap_entry_vfork_return:\n"
	"	lea -128(%rsp), %rsp\n"
	"	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, rbp\n"
	"	push %\\register\n"
	"	.endr\n"
	"	mov %rsp, %rbp\n"
	"	and $-16, %rsp\n"
	"	mov %rax, %rdi\n"
	"	call forks_after\n"
	"	mov %rbp, %rsp\n"
	"	.irp register, rbp, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n"
	"	pop %\\register\n"
	"	.endr\n"
	"	lea 128(%rsp), %rsp\n"
	"	jmp *%rcx\n"
	"	.popsection");
