// SPDX-License-Identifier: MIT
#include "postpone.h"

#include <signal.h>
#include <ucontext.h>

#include "signals.h"

#define BIT(signal) (1UL << ((signal)-1))
#define FAULTS (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGTRAP) | BIT(SIGSYS))

struct raw_sigaction {
	const void *handler;
	unsigned long flags;
	const void *restorer;
	unsigned long mask;
};

__thread volatile struct postponement thread_postponement;

/* Traps unless *@signals is set. postpone() moves a thread from the check or the trap to the exit. */
memsc_hidden long trap_unless(long nr, const long args[6], const volatile unsigned long *signals);
extern memsc_hidden const char trap_unless_check[], trap_unless_done[], trap_unless_exit[];

__asm__("	.pushsection .text\n"
	"trap_unless:\n"
	"	.cfi_startproc\n"
	"	mov %rdi, %rax\n"
	"	mov %rdx, %r11\n"
	"	mov (%rsi), %rdi\n"
	"	mov 16(%rsi), %rdx\n"
	"	mov 24(%rsi), %r10\n"
	"	mov 32(%rsi), %r8\n"
	"	mov 40(%rsi), %r9\n"
	"	mov 8(%rsi), %rsi\n"
	"trap_unless_check:\n"
	"	cmpq $0, (%r11)\n"
	"	jne trap_unless_exit\n"
	"	syscall\n"
	"trap_unless_done:\n"
	"	ret\n"
	"trap_unless_exit:\n"
	"	mov $-4094, %rax\n"
	"	ret\n"
	"	.cfi_endproc\n"
	"	.popsection");
_Static_assert(REPEAT == -4094, "trap_unless returns REPEAT");

static unsigned long change_mask(int how, unsigned long signals)
{
	unsigned long before = 0;

	memsc_trap(__NR_rt_sigprocmask, how, &signals, &before, sizeof(signals));
	return before;
}

static void queue_again(int signal, const siginfo_t *info)
{
	long pid = memsc_trap(__NR_getpid), tid = memsc_trap(__NR_gettid);

	if (!info || memsc_trap(__NR_rt_tgsigqueueinfo, pid, tid, signal, info))
		memsc_trap(__NR_tgkill, pid, tid, signal);
}

static bool postpone(int signal, const siginfo_t *info, ucontext_t *context, const void *stub)
{
	struct raw_sigaction action = { 0 };
	greg_t *next = &context->uc_mcontext.gregs[REG_RIP];
	const __u64 one = 1;

	memsc_trap(__NR_rt_sigaction, signal, 0, &action, sizeof(action.mask));
	/* The kernel has then left it unset. */
	if (!(action.flags & SA_SIGINFO))
		info = NULL;
	if ((BIT(signal) & FAULTS) && (!info || info->si_code > 0))
		return false;
	/* The kernel has obeyed SA_RESETHAND too early. */
	if ((action.flags & SA_RESETHAND) && !action.handler) {
		action.handler = stub;
		memsc_trap(__NR_rt_sigaction, signal, &action, 0, sizeof(action.mask));
	}
	change_mask(SIG_BLOCK, BIT(signal));
	context->uc_sigmask.__val[0] |= BIT(signal);
	__atomic_fetch_or(&postponement()->signals, BIT(signal), __ATOMIC_RELAXED);
	queue_again(signal, info);
	if (*next >= (greg_t)trap_unless_check && *next < (greg_t)trap_unless_done)
		*next = (greg_t)trap_unless_exit;
	if (postponement()->wake_fd)
		memsc_trap(__NR_write, postponement()->wake_fd - 1, &one, sizeof(one));
	return true;
}

/*
 * Until postpone_deliver() has blocked all signals, a handler would run with the postponed ones
 * blocked, and its return would block them for good. So it is postponed too.
 */
static bool admit(int signal, void *info, void *context, const void *stub)
{
	process_leave_vfork_child();
	return !((postponement()->depth || postponement()->signals || postponement()->has_mask) &&
		 postpone(signal, info, context, stub));
}

static void handled(int signal __attribute__((unused)), void *context __attribute__((unused)),
		    bool restarts)
{
	if (!restarts)
		postponement()->interrupts = true;
}

void postpone_init(void)
{
	static const struct memsc_signal_guard guard = { admit, handled };

	memsc_signal_guard = &guard;
}

bool postpone_deliver(void)
{
	unsigned long blocked = change_mask(SIG_BLOCK, ~0UL), mask = postponement()->mask;
	bool has_mask = postponement()->has_mask;

	blocked &= ~postponement()->signals;
	postponement()->signals = 0;
	postponement()->has_mask = postponement()->interrupts = false;
	change_mask(SIG_SETMASK, blocked);
	if (has_mask)
		change_mask(SIG_SETMASK, mask);
	return !postponement()->interrupts;
}

/* In the handler of a fault inside the client, the other handlers cannot be run yet. */
long postpone_trap(long nr, const long args[6])
{
	return postponement()->depth > 1 ? memsc_trap_array(nr, args) :
					   trap_unless(nr, args, &postponement()->signals);
}

unsigned long postpone_set_mask(const unsigned long *mask)
{
	unsigned long before = change_mask(SIG_BLOCK, ~0UL) & ~postponement()->signals;

	/* Those that are queued come again if the new mask admits them. */
	postponement()->signals = 0;
	change_mask(SIG_SETMASK, *mask);
	return before;
}

void postpone_restore_mask(unsigned long before, bool interrupted)
{
	if (interrupted) {
		postponement()->mask = before;
		postponement()->has_mask = true;
	} else {
		postpone_set_mask(&before);
	}
}
