// SPDX-License-Identifier: MIT
#include "pending.h"

#include "ksigaction.h"
#include "masks.h"
#include "parking.h"
#include "thread_table.h"

#define MAX_LETTERS MAX_FIBERS
#define LETTER_CHUNK 256
/* From this number on, a signal that is pending already is queued again. */
#define FIRST_QUEUED 32

#define IGNORED_BY_DEFAULT \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

struct letter {
	struct letter *next;
	siginfo_t info;
};

long memsc_mail_requeue(int tid, const siginfo_t *info, bool for_process)
{
	/* A thread may give any origin to a signal that it addresses to its own id. */
	if (for_process)
		return memsc_trap(__NR_rt_sigqueueinfo, tid, info->si_signo, info);
	return memsc_trap(__NR_rt_tgsigqueueinfo, memsc_scheduler.pid, tid, info->si_signo, info);
}

static void free_letter(struct letter *letter)
{
	letter->next = memsc_scheduler.unused_letters;
	memsc_scheduler.unused_letters = letter;
}

static struct letter *new_letter(void)
{
	struct scheduler *scheduler = &memsc_scheduler;
	struct letter *letter;

	if (!scheduler->unused_letters && scheduler->nr_letters < MAX_LETTERS) {
		letter = memsc_reserve_memory(LETTER_CHUNK * sizeof(*letter));
		for (int i = 0; letter && i < LETTER_CHUNK; i++, scheduler->nr_letters++)
			free_letter(&letter[i]);
	}
	letter = scheduler->unused_letters;
	if (letter)
		scheduler->unused_letters = letter->next;
	return letter;
}

static void discard_first(struct memsc_fiber *fiber)
{
	struct letter *letter = fiber->letters;

	fiber->letters = letter->next;
	free_letter(letter);
}

void memsc_mail_discard(struct memsc_fiber *fiber)
{
	while (fiber->letters)
		discard_first(fiber);
}

static bool is_ignored(int signal)
{
	struct k_sigaction action = { 0 };

	memsc_trap(__NR_rt_sigaction, signal, 0, &action, sizeof(signals_t));
	return action.handler == SIG_IGN ||
	       (action.handler == SIG_DFL && (SIGNAL_BIT(signal) & IGNORED_BY_DEFAULT));
}

static bool has_letter(const struct memsc_fiber *fiber, int signal)
{
	for (const struct letter *letter = fiber->letters; letter; letter = letter->next)
		if (letter->info.si_signo == signal)
			return true;
	return false;
}

/* For a fiber with FIBER_MAIL, which cannot leave its critical section without the roster's latch. */
static long write_letter(struct memsc_fiber *fiber, const siginfo_t *info)
{
	int signal = info->si_signo;
	bool open = !(peek(fiber->mask) & SIGNAL_BIT(signal));
	struct letter *letter;

	if ((open && is_ignored(signal)) || (signal < FIRST_QUEUED && has_letter(fiber, signal)))
		return 0;
	letter = new_letter();
	if (!letter)
		return -EAGAIN;
	*letter = (struct letter){ .info = *info };
	if (fiber->letters)
		fiber->last_letter->next = letter;
	else
		fiber->letters = letter;
	fiber->last_letter = letter;
	/* A signalfd reports it only to the kernel thread on which it is pending. */
	if (open || (load(fiber->state) & FIBER_POLLING)) {
		set_bits(fiber->state, FIBER_ALERT);
		memsc_wake(fiber, NULL);
	}
	return 0;
}

/* True if the fiber is to get a letter. Otherwise it is attached, and with @hold stays so. */
static bool wants_letter(struct memsc_fiber *fiber, bool hold)
{
	unsigned int state = load(fiber->state);
	bool letter;

	do {
		/* Letters that it has not yet collected must not be overtaken. */
		letter = state & (FIBER_DETACHED | FIBER_MAIL | FIBER_POLLING);
		if (!letter && !hold)
			return false;
	} while (!replace(fiber->state, &state, state | (letter ? FIBER_MAIL : FIBER_HELD)));
	return letter;
}

static long send(struct memsc_fiber *fiber, int signal, const siginfo_t *given)
{
	siginfo_t info = { .si_code = SI_TKILL };

	if (!wants_letter(fiber, true)) {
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
	return write_letter(fiber, &info);
}

long memsc_mail_send(struct memsc_fiber *self, int tid, int signal, const siginfo_t *info)
{
	struct memsc_fiber *fiber;
	long result = 0;

	if (info && (info->si_code >= 0 || info->si_code == SI_TKILL) && tid != self->tid)
		return -EPERM;
	latch_take(&memsc_scheduler.roster);
	fiber = memsc_roster_find(tid);
	if (!fiber)
		result = -ESRCH;
	else if (signal < 0 || signal >= _NSIG)
		result = -EINVAL;
	else if (signal)
		result = send(fiber, signal, info);
	latch_drop(&memsc_scheduler.roster);
	return result;
}

static bool hand_to_any(const siginfo_t *info)
{
	signals_t bit = SIGNAL_BIT(info->si_signo);

	for_each_fiber(fiber) {
		if (!(load(fiber->state) & FIBER_DETACHED) || (peek(fiber->mask) & bit))
			continue;
		/* It may have run, and changed its mask, just before this. */
		if (wants_letter(fiber, false) && !(peek(fiber->mask) & bit))
			return !write_letter(fiber, info);
	}
	return false;
}

void memsc_mail_forward(const siginfo_t *info)
{
	struct scheduler *scheduler = &memsc_scheduler;
	signals_t bit = SIGNAL_BIT(info->si_signo);
	bool taken = false;

	if (!(load(scheduler->founder_open) & bit)) {
		/* A fiber that detaches too late to be seen here finds the bit clear, and sets it. */
		clear_bits(scheduler->open, bit);
		latch_take(&scheduler->roster);
		taken = hand_to_any(info);
		latch_drop(&scheduler->roster);
	}
	if (taken)
		set_bits(scheduler->open, bit);
	else
		memsc_mail_requeue(scheduler->monitor_tid, info, true);
}

void memsc_mail_hold(struct memsc_fiber *self, signals_t signals)
{
	set_bits(self->sent, signals);
	set_bits(self->state, FIBER_HELD);
}

void memsc_mail_collect(struct memsc_fiber *self)
{
	latch_take(&memsc_scheduler.roster);
	if (self->letters)
		set_bits(self->deferred, ~memsc_mask_change(SIG_BLOCK, ~0UL));
	/* What the kernel has no room for waits for the fiber's next call. */
	while (self->letters) {
		memsc_mail_hold(self, SIGNAL_BIT(self->letters->info.si_signo));
		if (memsc_mail_requeue(self->kernel_tid, &self->letters->info, false) == -EAGAIN)
			break;
		discard_first(self);
	}
	clear_bits(self->state, self->letters ? FIBER_ALERT : FIBER_MAIL | FIBER_ALERT);
	latch_drop(&memsc_scheduler.roster);
}

bool memsc_mail_let_go(struct memsc_fiber *self)
{
	signals_t pending = ~0UL, sent;

	/* Senders hold the latch, so each of their signals is by now blocked, or gets deferred. */
	latch_take(&memsc_scheduler.roster);
	clear_bits(self->state, FIBER_HELD);
	sent = exchange(self->sent, 0);
	memsc_trap(__NR_rt_sigpending, &pending, sizeof(pending));
	if ((sent & pending) || peek(self->deferred))
		memsc_mail_hold(self, sent & pending);
	latch_drop(&memsc_scheduler.roster);
	return !(peek(self->state) & FIBER_HELD);
}
