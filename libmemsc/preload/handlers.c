// SPDX-License-Identifier: MIT
#include "handlers.h"

#include <errno.h>

#include "offer.h"

#define SA_RESTORER 0x04000000
#define SA_INTERRUPT_FLAG 0x20000000

struct kernel_action {
	sighandler_t handler;
	unsigned long flags;
	void (*restorer)(void);
	unsigned long mask;
};

/* In restorer.S. */
memsc_hidden void __restore_rt(void);

/* The signals for which siginterrupt() has turned restarting off. */
static unsigned long interrupting;

/* False for a signal that glibc refuses without changing anything, which is left to it. */
static bool is_usable(int number)
{
	return number > 0 && number < NSIG && number != SIGCANCEL && number != SIGSETXID;
}

static unsigned long bit(int number)
{
	return 1UL << (number - 1);
}

/* 0, or -1 with errno set. */
static long exchange(int number, const struct kernel_action *action, struct kernel_action *old)
{
	const long args[6] = { number, (long)action, (long)old, sizeof(action->mask) };
	long result;

	if (offer_call(__NR_rt_sigaction, args, &result))
		return result;
	result = memsc_trap(__NR_rt_sigaction, args[0], args[1], args[2], args[3]);
	if (result)
		errno = -result;
	return result ? -1 : 0;
}

/* On arm64 the kernel supplies the restorer, unless the program has asked for its own. */
static struct kernel_action action_of(sighandler_t handler, int flags, void (*restorer)(void),
				      unsigned long mask)
{
#ifdef __x86_64__
	flags |= SA_RESTORER;
	restorer = __restore_rt;
#endif
	return (struct kernel_action){ handler, flags, flags & SA_RESTORER ? restorer : NULL,
				       mask };
}

SYMBOL_HANDLER(handlers_sigaction)
{
	const struct sigaction *wanted = (const struct sigaction *)call->args[1];
	struct sigaction *previous = (struct sigaction *)call->args[2];
	struct kernel_action action, old = { 0 };
	int number = call->args[0];

	if (!is_usable(number))
		return false;
	if (wanted)
		action = action_of(wanted->sa_handler, wanted->sa_flags, wanted->sa_restorer,
				   wanted->sa_mask.__val[0]);
	call->result = exchange(number, wanted ? &action : NULL, previous ? &old : NULL);
	if (previous && !call->result) {
		previous->sa_handler = old.handler;
		previous->sa_flags = old.flags;
		previous->sa_restorer = old.restorer;
		previous->sa_mask.__val[0] = old.mask;
	}
	return true;
}

/* For a function that takes a signal and a handler, and returns the old handler. */
static bool install(struct call *call, int flags, bool masks_itself)
{
	sighandler_t handler = (sighandler_t)call->args[1];
	struct kernel_action action, old = { 0 };
	int number = call->args[0];

	if (!is_usable(number) || handler == SIG_ERR)
		return false;
	action = action_of(handler, flags, NULL, masks_itself ? bit(number) : 0);
	call->result = (long)(exchange(number, &action, &old) ? SIG_ERR : old.handler);
	return true;
}

SYMBOL_HANDLER(handlers_signal)
{
	int number = call->args[0];

	return is_usable(number) &&
	       install(call, interrupting & bit(number) ? 0 : SA_RESTART, true);
}

SYMBOL_HANDLER(handlers_sysv_signal)
{
	return install(call, SA_RESETHAND | SA_NODEFER | SA_INTERRUPT_FLAG, false);
}

SYMBOL_HANDLER(handlers_sigset)
{
	bool hold = (sighandler_t)call->args[1] == SIG_HOLD;
	struct kernel_action old = { 0 };
	int number = call->args[0];
	unsigned long set, mask = 0;

	if (!is_usable(number))
		return false;
	if (hold)
		call->result = (long)(exchange(number, NULL, &old) ? SIG_ERR : old.handler);
	else if (!install(call, 0, false))
		return false;
	if ((sighandler_t)call->result == SIG_ERR)
		return true;
	set = bit(number);
	memsc_trap(__NR_rt_sigprocmask, hold ? SIG_BLOCK : SIG_UNBLOCK, &set, &mask, sizeof(set));
	if (mask & set)
		call->result = (long)SIG_HOLD;
	return true;
}

SYMBOL_HANDLER(handlers_siginterrupt)
{
	struct kernel_action action = { 0 };
	int number = call->args[0];

	if (!is_usable(number) || exchange(number, NULL, &action))
		return false;
	if ((int)call->args[1]) {
		__atomic_or_fetch(&interrupting, bit(number), __ATOMIC_RELAXED);
		action.flags &= ~SA_RESTART;
	} else {
		__atomic_and_fetch(&interrupting, ~bit(number), __ATOMIC_RELAXED);
		action.flags |= SA_RESTART;
	}
	action = action_of(action.handler, action.flags, action.restorer, action.mask);
	call->result = exchange(number, &action, NULL);
	return true;
}
