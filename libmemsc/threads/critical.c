// SPDX-License-Identifier: MIT
#include "critical.h"

#include <ucontext.h>

#include "masks.h"

#define FAULTS                                                                                \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

/* Unblocks the deferred signals. No handler may run before @deferred is zero and the mask right. */
void memsc_critical_release(struct memsc_fiber *self)
{
	signals_t mask = change_mask(SIG_BLOCK, ~0UL);

	clear_bits(self->state, FIBER_ALERT);
	change_mask(SIG_SETMASK, mask & ~exchange(self->deferred, 0));
}

/* Whether a signal that has hit a carrier's scheduler was sent to the fiber that is attached. */
static bool is_for_fiber(const struct carrier *carrier, signals_t bit)
{
	const struct memsc_fiber *fiber = carrier->fiber;

	return fiber && !(load(fiber->state) & FIBER_DETACHED) && load(fiber->carrier) == carrier &&
	       (load(fiber->sent) & bit);
}

static void defer(struct memsc_fiber *self, const siginfo_t *info, ucontext_t *context)
{
	signals_t bit = SIGNAL_BIT(info->si_signo);

	/* Under SA_NODEFER the signal is not blocked yet, and would be delivered again at once. */
	change_mask(SIG_BLOCK, bit);
	context->uc_sigmask.__bits[0] |= bit;
	set_bits(self->deferred, bit);
	if (!self->is_scheduler) {
		memsc_pin_for_signals(self, bit);
		set_bits(self->state, FIBER_ALERT | FIBER_WOKEN);
	}
	memsc_requeue_signal(self->carrier->tid, info,
			     self->is_scheduler && !is_for_fiber(self->carrier, bit));
}

static bool admit(int signal, void *given, void *context, const void *stub)
{
	struct memsc_fiber *self = current_fiber();
	struct k_sigaction action = { 0 };
	siginfo_t info = { .si_signo = signal, .si_code = SI_USER };

	/* The broadcast's handler is the scheduler's own, and is safe in a critical section. */
	if (!self || signal == HOST_BROADCAST_SIGNAL)
		return true;
	if (!self->critical && !read_once(self->deferred)) {
		self->mask_stale = true;
		if (self == memsc_scheduler.main_thread)
			memsc_mask_note_main(change_mask(SIG_BLOCK, 0));
		return true;
	}
	memsc_trap(__NR_rt_sigaction, signal, 0, &action, sizeof(signals_t));
	/* Without SA_SIGINFO, the kernel leaves the frame's siginfo unset. */
	if (action.flags & SA_SIGINFO)
		info = *(const siginfo_t *)given;
	/* A fault cannot wait. */
	if ((SIGNAL_BIT(signal) & FAULTS) && info.si_code > 0)
		return true;
	if ((action.flags & SA_RESETHAND) && action.handler == SIG_DFL) {
		action.handler = (void (*)(int))stub;
		memsc_trap(__NR_rt_sigaction, signal, &action, 0, sizeof(signals_t));
	}
	defer(self, &info, context);
	return false;
}

static void handled(int signal, void *context, bool restarts)
{
	struct memsc_fiber *self = current_fiber();

	if (signal == HOST_BROADCAST_SIGNAL)
		return;
	this_host()->handled |= restarts ? HANDLED : HANDLED | HANDLED_WITHOUT_RESTART;
	if (!self)
		return;
	self->mask_stale = true;
	if (self == memsc_scheduler.main_thread)
		memsc_mask_note_main(((ucontext_t *)context)->uc_sigmask.__bits[0]);
}

void memsc_critical_init(void)
{
	memsc_scheduling_guard_signals(admit, handled);
}
