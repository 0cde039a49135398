// SPDX-License-Identifier: MIT
/* What a detour from an x86-64 `syscall` instruction must leave as it was. */
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include "probe.h"

#define TRAP_FLAG 0x100

struct machine {
	unsigned char vectors[16][16];
	unsigned char red_zone[128];
	long rdi, rsi, rdx, r8, r9, r10;
};

/* Calls a function that is only a system call, with @in loaded, and stores what is left. */
long call_with(long (*function)(void), const struct machine *in, struct machine *out);
__asm__(".text\n"
	"call_with:\n"
	"	push %rbx; push %r12; push %r13\n"
	"	mov %rdi, %rax; mov %rsi, %rbx; mov %rdx, %r12\n"
	"	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
	"	movups 16*\\n(%rbx), %xmm\\n\n"
	"	mov 256+8*\\n(%rbx), %rcx; mov %rcx, 8*\\n-136(%rsp)\n"
	"	.endr\n"
	"	mov 384(%rbx), %rdi; mov 392(%rbx), %rsi; mov 400(%rbx), %rdx\n"
	"	mov 408(%rbx), %r8; mov 416(%rbx), %r9; mov 424(%rbx), %r10\n"
	"	call *%rax\n"
	"	mov %rdi, 384(%r12); mov %rsi, 392(%r12); mov %rdx, 400(%r12)\n"
	"	mov %r8, 408(%r12); mov %r9, 416(%r12); mov %r10, 424(%r12)\n"
	"	.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
	"	movups %xmm\\n, 16*\\n(%r12)\n"
	"	mov 8*\\n-136(%rsp), %rcx; mov %rcx, 256+8*\\n(%r12)\n"
	"	.endr\n"
	"	pop %r13; pop %r12; pop %rbx\n"
	"	ret\n");

/* The first forwarded call makes the ring, and so runs much of the router. */
SCENARIO(registers)
{
	long (*get_parent)(void) = libc_function("getppid");
	struct machine in, out;

	for (size_t i = 0; i < sizeof(in); i++)
		((unsigned char *)&in)[i] = i * 7 + 1;
	for (int i = 0; i < MANY_CALLS; i++) {
		long parent = call_with(get_parent, &in, &out);

		CHECK(!memcmp(&in, &out, sizeof(in)));
		CHECK(parent == getppid());
	}
	await_forwarding();
}

static volatile int steps, lost_steps;

static __attribute__((noinline, noclone)) void step_through(void (*function)(void))
{
	__asm__ __volatile__("pushf; .cfi_adjust_cfa_offset 8; orl %0, (%%rsp);"
			     "popf; .cfi_adjust_cfa_offset -8" ::"i"(TRAP_FLAG));
	function();
	__asm__ __volatile__("pushf; .cfi_adjust_cfa_offset 8; andl %0, (%%rsp);"
			     "popf; .cfi_adjust_cfa_offset -8" ::"i"(~TRAP_FLAG));
}

static _Unwind_Reason_Code look_for_stepper(struct _Unwind_Context *context, void *found)
{
	*(bool *)found |= _Unwind_GetRegionStart(context) == (_Unwind_Ptr)step_through;
	return _URC_NO_REASON;
}

static void unwind_from_here(int signal __attribute__((unused)))
{
	bool found = false;

	_Unwind_Backtrace(look_for_stepper, &found);
	steps++;
	lost_steps += !found;
}

static void make_calls(void)
{
	char byte;

	getppid();
	sched_yield();
	syscall(SYS_gettid);
	CHECK(read(-1, &byte, 1) == -1);
}

/* A signal after each instruction, as from a profiler, finds its way up the stack. */
SCENARIO(unwinding)
{
	signal(SIGTRAP, unwind_from_here);
	await_forwarding();
	make_calls();
	step_through(make_calls);
	CHECK(steps > 200);
	CHECK(!lost_steps);
}
