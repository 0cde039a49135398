// SPDX-License-Identifier: MIT
#include "pending.h"

#include "runqueue.h"
#include "thread_table.h"

#define MAX_PENDING MAX_FIBERS
#define PENDING_CHUNK 256
/* From this number on, a signal that is pending already is queued again. */
#define FIRST_QUEUED 32

#define IGNORED_BY_DEFAULT \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

struct pending_signal {
	struct memsc_link link;
	siginfo_t info;
};

long memsc_requeue_signal(int tid, const siginfo_t *info, bool for_process)
{
	/* A thread may give any origin to a signal that it addresses to its own id. */
	if (for_process)
		return memsc_trap(__NR_rt_sigqueueinfo, tid, info->si_signo, info);
	return memsc_trap(__NR_rt_tgsigqueueinfo, memsc_scheduler.pid, tid, info->si_signo, info);
}

#define pending_at(pointer) memsc_container(pointer, struct pending_signal, link)

static struct pending_signal *new_pending(void)
{
	struct scheduler *scheduler = &memsc_scheduler;

	if (!scheduler->unused_pending.first && scheduler->nr_pending < MAX_PENDING) {
		struct pending_signal *chunk = reserve_memory(PENDING_CHUNK * sizeof(*chunk));

		for (int i = 0; chunk && i < PENDING_CHUNK; i++, scheduler->nr_pending++)
			memsc_list_append(&scheduler->unused_pending, &chunk[i].link);
	}
	return pending_at(memsc_list_pop(&scheduler->unused_pending));
}

static void discard_first(struct memsc_fiber *fiber)
{
	memsc_list_insert(&memsc_scheduler.unused_pending, memsc_list_pop(&fiber->pending), NULL);
}

void memsc_pending_discard(struct memsc_fiber *fiber)
{
	while (fiber->pending.first)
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
	for (struct memsc_link *link = fiber->pending.first; link; link = link->next)
		if (pending_at(link)->info.si_signo == signal)
			return true;
	return false;
}

/* The fiber has FIBER_SIGNAL_PENDING, so it needs the table's lock to leave its critical section. */
static long add_pending(struct memsc_fiber *fiber, const siginfo_t *info)
{
	int signal = info->si_signo;
	bool unblocked = !(read_once(fiber->mask) & SIGNAL_BIT(signal));
	struct pending_signal *pending;

	if ((unblocked && is_ignored(signal)) ||
	    (signal < FIRST_QUEUED && is_pending(fiber, signal)))
		return 0;
	pending = new_pending();
	if (!pending)
		return -EAGAIN;
	pending->info = *info;
	memsc_list_append(&fiber->pending, &pending->link);
	/* A signalfd reports it only to the kernel thread on which it is pending. */
	if (unblocked || (load(fiber->state) & FIBER_POLLING)) {
		set_bits(fiber->state, FIBER_ALERT);
		memsc_fiber_wake(fiber, NULL);
	}
	return 0;
}

/* True if a signal must go on the fiber's list. Otherwise it is attached, and with @pin stays so. */
static bool needs_list(struct memsc_fiber *fiber, bool pin)
{
	unsigned int state = load(fiber->state);
	bool pending;

	do {
		/* Signals that are on the list already must not be overtaken. */
		pending = state & (FIBER_DETACHED | FIBER_SIGNAL_PENDING | FIBER_POLLING);
		if (!pending && !pin)
			return false;
	} while (!compare_exchange(fiber->state, &state,
				   state | (pending ? FIBER_SIGNAL_PENDING : FIBER_PINNED)));
	return pending;
}

static long send(struct memsc_fiber *fiber, int signal, const siginfo_t *given)
{
	siginfo_t info = { .si_code = SI_TKILL };

	if (!needs_list(fiber, true)) {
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
		if (needs_list(fiber, false) && !(read_once(fiber->mask) & bit))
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

long memsc_pending_raise(struct memsc_fiber *self, const siginfo_t *info)
{
	memsc_pin_for_signals(self, SIGNAL_BIT(info->si_signo));
	return memsc_requeue_signal(self->kernel_tid, info, false);
}

void memsc_pending_deliver(struct memsc_fiber *self)
{
	mutex_lock(&memsc_scheduler.table_lock);
	if (self->pending.first)
		set_bits(self->deferred, ~change_mask(SIG_BLOCK, ~0UL));
	/* What the kernel has no room for waits for the fiber's next call. */
	while (self->pending.first) {
		if (memsc_pending_raise(self, &pending_at(self->pending.first)->info) == -EAGAIN)
			break;
		discard_first(self);
	}
	clear_bits(self->state,
		   self->pending.first ? FIBER_ALERT : FIBER_SIGNAL_PENDING | FIBER_ALERT);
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
