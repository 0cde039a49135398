// SPDX-License-Identifier: MIT
/* QEMU has no shadow stacks, so a tracer steps through a child and emulates one. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "arch.h"
#include "probe.h"

#define ENTRIES 512
#define SHADOW_INSTRUCTION_SIZE 5

enum kind {
	OTHER,
	CALL,
	RETURN,
	SYSCALL,
	READ_POINTER,
	POP_ENTRIES
};

struct tracee {
	pid_t pid;
	unsigned long *top;
	bool leaves_vfork; /* where glibc has shadow stacks, the child's first return is a jump */
	struct user_regs_struct regs;
};

/* The child gets SIGUSR1 at this instruction. */
static unsigned long signal_at;
static int popped;

static unsigned long word_at(const struct tracee *tracee, unsigned long address)
{
	return ptrace(PTRACE_PEEKDATA, tracee->pid, address, 0);
}

static enum kind decode(struct tracee *tracee, unsigned long long **operand)
{
	struct user_regs_struct *r = &tracee->regs;
	unsigned long long *by_number[] = { &r->rax, &r->rcx, &r->rdx, &r->rbx, &r->rsp, &r->rbp,
					    &r->rsi, &r->rdi, &r->r8,  &r->r9,	&r->r10, &r->r11,
					    &r->r12, &r->r13, &r->r14, &r->r15 };
	unsigned long word = word_at(tracee, r->rip);
	const unsigned char *code = (const unsigned char *)&word;
	bool repeats = *code == 0xf3;
	int rex;

	code += repeats || *code == 0x67;
	rex = (*code & 0xf0) == 0x40 ? *code++ : 0;
	if (code[0] == 0xe8 || (code[0] == 0xff && (code[1] & 0x38) == 0x10))
		return CALL;
	if (code[0] != 0x0f)
		return code[0] == 0xc3 ? RETURN : OTHER;
	*operand = by_number[(rex & 1) * 8 + (code[2] & 7)];
	if (repeats && code[1] == 0x1e && (code[2] & 0xf8) == 0xc8)
		return READ_POINTER;
	if (repeats && code[1] == 0xae && (code[2] & 0xf8) == 0xe8)
		return POP_ENTRIES;
	return code[1] == 0x05 ? SYSCALL : OTHER;
}

static int await_stop(struct tracee *tracee)
{
	int status;

	CHECK(waitpid(tracee->pid, &status, 0) == tracee->pid);
	ptrace(PTRACE_GETREGS, tracee->pid, 0, &tracee->regs);
	return status;
}

static int step(struct tracee *tracee, int signal)
{
	CHECK(!ptrace(PTRACE_SINGLESTEP, tracee->pid, 0, signal));
	return await_stop(tracee);
}

/* As the kernel does, this leaves a token and the restorer's address. */
static void enter_handler(struct tracee *tracee)
{
	unsigned long token = (unsigned long)tracee->top;

	step(tracee, SIGUSR1);
	*--tracee->top = token;
	*--tracee->top = word_at(tracee, tracee->regs.rsp);
}

static void follow(struct tracee *tracee);

/* The child runs on its parent's shadow stack. */
static void follow_vfork(const struct tracee *parent)
{
	struct tracee child = { .top = parent->top, .leaves_vfork = true };
	unsigned long pid;

	CHECK(!ptrace(PTRACE_GETEVENTMSG, parent->pid, 0, &pid));
	child.pid = pid;
	await_stop(&child);
	follow(&child);
}

static void retire(struct tracee *tracee, enum kind kind, long nr)
{
	if (kind == CALL)
		*--tracee->top = word_at(tracee, tracee->regs.rsp);
	else if (kind == RETURN && tracee->leaves_vfork)
		tracee->leaves_vfork = false;
	else if (kind == RETURN)
		CHECK(*tracee->top++ == tracee->regs.rip);
	else if (kind == SYSCALL && nr == __NR_rt_sigreturn)
		tracee->top = (unsigned long *)*tracee->top;
}

static void follow(struct tracee *tracee)
{
	for (;;) {
		unsigned long long *operand = NULL;
		enum kind kind = decode(tracee, &operand);
		long nr = tracee->regs.rax;
		int status;

		if (kind == READ_POINTER || kind == POP_ENTRIES) {
			if (kind == READ_POINTER) {
				*operand = (unsigned long)tracee->top;
			} else {
				tracee->top += *operand;
				popped++;
			}
			tracee->regs.rip += SHADOW_INSTRUCTION_SIZE;
			CHECK(!ptrace(PTRACE_SETREGS, tracee->pid, 0, &tracee->regs));
			continue;
		}
		if (tracee->regs.rip == signal_at) {
			signal_at = 0;
			kill(tracee->pid, SIGUSR1);
		}
		status = step(tracee, 0);
		if (!WIFSTOPPED(status)) {
			CHECK(!status);
			return;
		}
		if (status >> 16 == PTRACE_EVENT_VFORK)
			follow_vfork(tracee);
		else if (WSTOPSIG(status) == SIGUSR1)
			enter_handler(tracee);
		else if (WSTOPSIG(status) == SIGTRAP)
			retire(tracee, kind, nr);
		else
			CHECK(WSTOPSIG(status) == SIGCHLD);
	}
}

static void run_with_shadow_stack(void (*function)(void))
{
	unsigned long *entries = mmap(NULL, ENTRIES * sizeof(*entries), PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct tracee child = { .top = entries + ENTRIES };
	unsigned long first_cpu = 1;

	/* A step that wakes another virtual CPU has to wait for the host's scheduler. */
	CHECK(!memsc_trap(__NR_sched_setaffinity, 0, sizeof(first_cpu), &first_cpu));
	child.pid = fork();
	if (!child.pid) {
		await_forwarding();
		memsc_trap(__NR_ptrace, PTRACE_TRACEME);
		memsc_trap(__NR_tkill, memsc_trap(__NR_gettid), SIGSTOP);
		function();
		memsc_trap(__NR_exit_group, 0);
	}
	await_stop(&child);
	CHECK(!ptrace(PTRACE_SETOPTIONS, child.pid, 0, PTRACE_O_TRACEVFORK | PTRACE_O_EXITKILL));
	follow(&child);
}

static __attribute__((noinline)) void make_child(void)
{
	pid_t pid = vfork();

	if (!pid)
		_exit(0);
	CHECK(pid > 0);
}

SCENARIO(vfork_with_a_shadow_stack)
{
	run_with_shadow_stack(make_child);
}

static volatile unsigned long interrupted_at;
static int zero;

static void note_context(int signal __attribute__((unused)),
			 siginfo_t *info __attribute__((unused)), void *context)
{
	interrupted_at = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

/* An unwinder in the handler must find a frame for each entry of the shadow stack. */
static __attribute__((noinline)) void read_byte(void)
{
	char byte;

	CHECK(read(zero, &byte, 1) == 1);
	CHECK(interrupted_at == signal_at);
}

/* SIGNAL_AT is the offset in the library of a function that runs while a call is in flight. */
SCENARIO(signal_with_a_shadow_stack)
{
	struct sigaction action = { .sa_sigaction = note_context, .sa_flags = SA_SIGINFO };
	const struct link_map *library = dlopen("libmemsc-preload.so", RTLD_LAZY | RTLD_NOLOAD);

	zero = open("/dev/zero", O_RDONLY);
	CHECK(library && !sigaction(SIGUSR1, &action, NULL));
	signal_at = library->l_addr + strtoul(getenv("SIGNAL_AT"), NULL, 16);
	run_with_shadow_stack(read_byte);
	CHECK(popped);
}
