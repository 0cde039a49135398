// SPDX-License-Identifier: MIT
#include "pending.h"

#include "ksigaction.h"
#include "masks.h"
#include "parking.h"
#include "thread_table.h"

#define MAX_PENDING MAX_FIBERS
#define PENDING_CHUNK 256
/* From this number on, a signal that is pending already is queued again. */
#define FIRST_QUEUED 32

#define IGNORED_BY_DEFAULT \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

struct pending_signal {
	struct pending_signal *next;
	siginfo_t info;
};

long memsc_requeue_signal(int tid, const siginfo_t *info, bool for_process)
{
	/* A thread may give any origin to a signal that it addresses to its own id. */
	if (for_process)
		return memsc_trap(__NR_rt_sigqueueinfo, tid, info->si_signo, info);
	return memsc_trap(__NR_rt_tgsigqueueinfo, memsc_scheduler.pid, tid, info->si_signo, info);
}

static void free_pending(struct pending_signal *pending)
{
	pending->next = memsc_scheduler.unused_pending;
	memsc_scheduler.unused_pending = pending;
}

static struct pending_signal *new_pending(void)
{
	struct scheduler *scheduler = &memsc_scheduler;
	struct pending_signal *pending;

	if (!scheduler->unused_pending && scheduler->nr_pending < MAX_PENDING) {
		pending = memsc_reserve_memory(PENDING_CHUNK * sizeof(*pending));
		for (int i = 0; pending && i < PENDING_CHUNK; i++, scheduler->nr_pending++)
			free_pending(&pending[i]);
	}
	pending = scheduler->unused_pending;
	if (pending)
		scheduler->unused_pending = pending->next;
	return pending;
}

static void discard_first(struct memsc_fiber *fiber)
{
	struct pending_signal *pending = fiber->pending;

	fiber->pending = pending->next;
	free_pending(pending);
}

void memsc_pending_discard(struct memsc_fiber *fiber)
{
	while (fiber->pending)
		discard_first(fiber);
}

static bool is_ignored(int signal)
{
	struct k_sigaction action = { 0 };

	memsc_trap(__NR_rt_sigaction, signal, 0, &action, sizeof(signals_t));
	return action.handler == SIG_IGN ||
	       (action.handler == SIG_DFL && (SIGNAL_BIT(signal) & IGNORED_BY_DEFAULT));
}

static bool is_pending(const struct memsc_fiber *fiber, int signal)
{
	for (const struct pending_signal *pending = fiber->pending; pending;
	     pending = pending->next)
		if (pending->info.si_signo == signal)
			return true;
	return false;
}

/* For a fiber with FIBER_SIGNAL_PENDING, which cannot leave its critical section without the thread table's lock. */
static long add_pending(struct memsc_fiber *fiber, const siginfo_t *info)
{
	int signal = info->si_signo;
	bool open = !(read_once(fiber->mask) & SIGNAL_BIT(signal));
	struct pending_signal *pending;

	if ((open && is_ignored(signal)) || (signal < FIRST_QUEUED && is_pending(fiber, signal)))
		return 0;
	pending = new_pending();
	if (!pending)
		return -EAGAIN;
	*pending = (struct pending_signal){ .info = *info };
	if (fiber->pending)
		fiber->last_pending->next = pending;
	else
		fiber->pending = pending;
	fiber->last_pending = pending;
	/* A signalfd reports it only to the kernel thread on which it is pending. */
	if (open || (load(fiber->state) & FIBER_POLLING)) {
		set_bits(fiber->state, FIBER_ALERT);
		memsc_wake(fiber, NULL);
	}
	return 0;
}

/* True if the fiber is to get a pending signal. Otherwise it is attached, and with @hold stays so. */
static bool keeps_signals_pending(struct memsc_fiber *fiber, bool hold)
{
	unsigned int state = load(fiber->state);
	bool pending;

	do {
		/* Pending signals that it has not yet collected must not be overtaken. */
		pending = state & (FIBER_DETACHED | FIBER_SIGNAL_PENDING | FIBER_POLLING);
		if (!pending && !hold)
			return false;
	} while (!compare_exchange(fiber->state, &state,
				   state | (pending ? FIBER_SIGNAL_PENDING : FIBER_PINNED)));
	return pending;
}

static long send(struct memsc_fiber *fiber, int signal, const siginfo_t *given)
{
	siginfo_t info = { .si_code = SI_TKILL };

	if (!keeps_signals_pending(fiber, true)) {
		set_bits(fiber->sent, SIGNAL_BIT(signal));
		if (given)
			return memsc_trap(__NR_rt_tgsigqueueinfo, memsc_scheduler.pid,
					  fiber->kernel_tid, signal, given);
		return memsc_trap(__NR_tkill, fiber->kernel_tid, signal);
	}
	if (given) {
		info = *given;
	} else {
		info.si_pid = memsc_scheduler.pid;
		info.si_uid = memsc_trap(__NR_getuid);
	}
	info.si_signo = signal;
	return add_pending(fiber, &info);
}

long memsc_pending_send(struct memsc_fiber *self, int tid, int signal, const siginfo_t *info)
{
	struct memsc_fiber *fiber;
	long result = 0;

	if (info && (info->si_code >= 0 || info->si_code == SI_TKILL) && tid != self->tid)
		return -EPERM;
	mutex_lock(&memsc_scheduler.table_lock);
	fiber = memsc_thread_table_find(tid);
	if (!fiber)
		result = -ESRCH;
	else if (signal < 0 || signal >= _NSIG)
		result = -EINVAL;
	else if (signal)
		result = send(fiber, signal, info);
	mutex_unlock(&memsc_scheduler.table_lock);
	return result;
}

static bool hand_to_any(const siginfo_t *info)
{
	signals_t bit = SIGNAL_BIT(info->si_signo);

	for_each_fiber(fiber) {
		if (!(load(fiber->state) & FIBER_DETACHED) || (read_once(fiber->mask) & bit))
			continue;
		/* It may have run, and changed its mask, just before this. */
		if (keeps_signals_pending(fiber, false) && !(read_once(fiber->mask) & bit))
			return !add_pending(fiber, info);
	}
	return false;
}

void memsc_pending_forward(const siginfo_t *info)
{
	struct scheduler *scheduler = &memsc_scheduler;
	signals_t bit = SIGNAL_BIT(info->si_signo);
	bool taken = false;

	if (!(load(scheduler->main_unblocked) & bit)) {
		/* A fiber that detaches too late to be seen here finds the bit clear, and sets it. */
		clear_bits(scheduler->unblocked, bit);
		mutex_lock(&scheduler->table_lock);
		taken = hand_to_any(info);
		mutex_unlock(&scheduler->table_lock);
	}
	if (taken)
		set_bits(scheduler->unblocked, bit);
	else
		memsc_requeue_signal(scheduler->monitor_tid, info, true);
}

void memsc_pin_for_signals(struct memsc_fiber *self, signals_t signals)
{
	set_bits(self->sent, signals);
	set_bits(self->state, FIBER_PINNED);
}

void memsc_pending_deliver(struct memsc_fiber *self)
{
	mutex_lock(&memsc_scheduler.table_lock);
	if (self->pending)
		set_bits(self->deferred, ~memsc_mask_change(SIG_BLOCK, ~0UL));
	/* What the kernel has no room for waits for the fiber's next call. */
	while (self->pending) {
		memsc_pin_for_signals(self, SIGNAL_BIT(self->pending->info.si_signo));
		if (memsc_requeue_signal(self->kernel_tid, &self->pending->info, false) == -EAGAIN)
			break;
		discard_first(self);
	}
	clear_bits(self->state, self->pending ? FIBER_ALERT : FIBER_SIGNAL_PENDING | FIBER_ALERT);
	mutex_unlock(&memsc_scheduler.table_lock);
}

bool memsc_unpin(struct memsc_fiber *self)
{
	signals_t pending = ~0UL, sent;

	/* Senders hold the lock, so each of their signals is by now blocked, or gets deferred. */
	mutex_lock(&memsc_scheduler.table_lock);
	clear_bits(self->state, FIBER_PINNED);
	sent = exchange(self->sent, 0);
	memsc_trap(__NR_rt_sigpending, &pending, sizeof(pending));
	if ((sent & pending) || read_once(self->deferred))
		memsc_pin_for_signals(self, sent & pending);
	mutex_unlock(&memsc_scheduler.table_lock);
	return !(read_once(self->state) & FIBER_PINNED);
}
