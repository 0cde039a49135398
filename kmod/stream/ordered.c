// SPDX-License-Identifier: GPL-2.0
#include "ordered.h"

#include "core/stats.h"
#include "core/trace.h"
#include "exec.h"
#include "pool/dispatch.h"
#include "pool/interrupt.h"
#include "ring/notify.h"

/* Entries from one ring before the others get their turn. */
#define BUDGET 64
#define LOOK_AHEAD 8

/* Fully ordered: an entry's cancel byte is read after memsc_ordered_interrupt() can see the claim. */
static __always_inline bool claim(struct memsc_ring *ring)
{
	return !cmpxchg(&ring->runner, NULL, current);
}

static __always_inline void memsc_ordered_release(struct memsc_ring *ring)
{
	/* Pairs with the next claim, and with memsc_ordered_waits(). */
	smp_store_release(&ring->runner, NULL);
	memsc_notify(ring);
}

static __always_inline void advance(struct memsc_ring *ring, struct memsc_entry *next,
				    enum memsc_state state, long result)
{
	WRITE_ONCE(ring->next_head, next);
	memsc_entry_finish(ring->ordered.head, state, result);
	/* Pairs with memsc_ordered_interrupt(): an entry that is behind the head has ended. */
	smp_store_release(&ring->ordered.head, next);
}

static bool canceled(struct memsc_ring *ring)
{
	return READ_ONCE(ring->ordered.head->cancel) || READ_ONCE(ring->dead) ||
	       memsc_worker_is_dying();
}

/*
 * The call was woken early, or gave EINTR. Returns MEMSC_POSTED if it is to start afresh: the worker
 * has to stop or freeze, and must not hold the stream meanwhile, or the owner could not do the same.
 */
static noinline enum memsc_state interrupted(struct memsc_worker *worker, struct memsc_ring *ring,
					     const struct memsc_entry *call, long *result)
{
	/* A timed sleep keeps its remaining time in the thread. No transparent call does that. */
	while (*result == -ERESTART_RESTARTBLOCK && !canceled(ring)) {
		memsc_worker_do_chores(worker);
		if (!canceled(ring))
			*result = memsc_call_continue(worker, call);
	}
	/* An exec has ended the sleep, so it must not run the calls behind that. */
	if (memsc_worker_is_dying())
		WRITE_ONCE(ring->finished, true);
	if (canceled(ring))
		return memsc_call_interrupted(call, result);
	return memsc_call_restarts(*result) ? MEMSC_POSTED : MEMSC_DONE;
}

static bool bounce(struct memsc_ring *ring, enum memsc_bounce reason)
{
	memsc_stats_bounce(ring, READ_ONCE(ring->ordered.head->nr), reason);
	memsc_entry_finish(ring->ordered.head, MEMSC_BOUNCED, reason);
	return false;
}

/* For an entry that is canceled or malformed. False if the stream has not moved on. */
static noinline bool pass_over(struct memsc_ring *ring, struct memsc_entry *next, bool cancel)
{
	if (!next || !cancel)
		return bounce(ring, MEMSC_BOUNCE_INVALID);
	advance(ring, next, MEMSC_CANCELED, MEMSC_CANCELED_EARLY);
	return true;
}

/* Runs the posted entry at the head. False if the stream has not moved on. */
static __always_inline bool run_head(struct memsc_worker *worker, struct memsc_ring *ring)
{
	struct memsc_entry *call = &worker->call, *next;
	enum memsc_state state = MEMSC_DONE;
	enum memsc_bounce reason;
	long result;

	memsc_entry_copy(call, ring->ordered.head);
	next = memsc_ring_entry(ring, call->next);
	if (unlikely(!next || (call->cancel | (call->flags & ~MEMSC_ORDERED_FLAGS))))
		return pass_over(ring, next, call->cancel);

	memsc_keys_wear(worker, ring, call);
	reason = memsc_call_run(worker, ring, call, &result);
	if (unlikely(reason))
		return !memsc_exec_defers(ring, reason) && bounce(ring, reason);
	if (unlikely(task_sigpending(current)) && memsc_exec_has_cut(ring, call, result))
		return false;
	if (unlikely(result < 0) && (result == -EINTR || memsc_call_restarts(result))) {
		state = interrupted(worker, ring, call, &result);
		if (state == MEMSC_POSTED)
			return false;
		if (state == MEMSC_CANCELED) {
			memsc_call_settle(ring->owner);
			advance(ring, next, state, result);
			return true;
		}
	}
	state = memsc_call_settle(ring->owner);
	trace_memsc_call(ring->owner, call, result);
	WRITE_ONCE(ring->control->served[MEMSC_ORDERED], ++ring->ordered.served);
	advance(ring, next, state, result);
	return true;
}

/*
 * The entries of a batch are usually neighbours. Loading several at once costs one trip between the
 * cores, where following the links costs one each. These are loads because an emulator drops hints.
 */
static __always_inline void look_ahead(const struct memsc_entry *last,
				       const struct memsc_entry *head)
{
	unsigned long page = (unsigned long)head & PAGE_MASK;
	unsigned long step = head > last ? sizeof(*head) : -sizeof(*head);
	unsigned long at = (unsigned long)head;

#pragma GCC unroll 8
	for (int i = 0; i < LOOK_AHEAD; i++) {
		at += step;
		READ_ONCE(*(u8 *)(page | offset_in_page(at)));
	}
}

static __always_inline bool may_start(struct memsc_worker *worker, struct memsc_ring *ring)
{
	return likely(READ_ONCE(ring->pool) == worker->pool && !memsc_worker_has_chores());
}

void memsc_ordered_serve(struct memsc_worker *worker, struct memsc_ring *ring)
{
	unsigned int budget = BUDGET;

	if (!claim(ring))
		return;
	if (!memsc_entry_posted(ring->ordered.head))
		goto release;
	memsc_stats_batch(&ring->ordered);
	for (;;) {
		const struct memsc_entry *last = ring->ordered.head;

		if (!may_start(worker, ring) || !run_head(worker, ring) || !--budget ||
		    !memsc_entry_posted(ring->ordered.head))
			break;
		if (budget % LOOK_AHEAD == LOOK_AHEAD - 2)
			look_ahead(last, ring->ordered.head);
		memsc_notify_in_batch(ring);
	}
release:
	memsc_ordered_release(ring);
}

/* For a worker that the owner's exec has killed. False if another worker holds the stream. */
bool memsc_ordered_finish(struct memsc_worker *worker, struct memsc_ring *ring)
{
	if (!claim(ring))
		return false;
	for (unsigned int i = 0; i < ring->slots && memsc_entry_posted(ring->ordered.head) &&
				 !READ_ONCE(ring->finished) && !READ_ONCE(ring->dead);
	     i++) {
		struct memsc_entry call, *next;
		long result = 0;

		memsc_entry_copy(&call, ring->ordered.head);
		next = memsc_ring_entry(ring, call.next);
		if (!next || (call.flags & ~MEMSC_ORDERED_FLAGS) ||
		    (!call.cancel && !memsc_exec_run(worker, ring, &call, &result)))
			break;
		if (!call.cancel)
			trace_memsc_call(ring->owner, &call, result);
		advance(ring, next, call.cancel ? MEMSC_CANCELED : MEMSC_DONE, result);
		cond_resched();
	}
	WRITE_ONCE(ring->finished, true);
	memsc_ordered_release(ring);
	return true;
}

/*
 * For the owner. Ends the canceled entries at the head, and bounces the one after them if @reason
 * is not 0. False if a worker holds the stream.
 */
bool memsc_ordered_dismiss(struct memsc_ring *ring, enum memsc_bounce reason)
{
	if (!claim(ring))
		return false;
	for (unsigned int i = 0; i < ring->slots && memsc_entry_posted(ring->ordered.head); i++) {
		struct memsc_entry *head = ring->ordered.head;
		struct memsc_entry *next = memsc_ring_entry(ring, READ_ONCE(head->next));

		if (!READ_ONCE(head->cancel)) {
			if (reason)
				bounce(ring, reason);
			break;
		}
		pass_over(ring, next, true);
	}
	memsc_ordered_release(ring);
	memsc_hand_back(ring);
	return true;
}

/*
 * For the owner. It may have collected the head's entry and posted a later call in that slot before
 * the worker has moved the head on. Until then, that call would be taken for the running one.
 */
void memsc_ordered_await_head(struct memsc_ring *ring)
{
	if (READ_ONCE(ring->next_head) != READ_ONCE(ring->ordered.head))
		memsc_notify_sleep(ring, MEMSC_WAIT_ADVANCE, 0, MEMSC_TASK_AWAITS_WORKER, NULL);
}

/*
 * For the owner, once @entry's cancel byte is set. Interrupts the worker if it may be running the
 * entry. Otherwise returns false, and the entry has ended or never starts.
 *
 * The worker looks at the attention bits before its next call. Either this sees that it has moved
 * on, or it sees the bit and waits for the lock. So no other call is interrupted by mistake.
 */
bool memsc_ordered_interrupt(struct memsc_ring *ring, struct memsc_entry *entry)
{
	struct task_struct *runner;
	bool running;

	memsc_notify_ask(ring, MEMSC_ATTEND_INTERRUPT);
	spin_lock_irq(&ring->lock);
	/* Before the head: a later runner may be at a later entry. */
	runner = smp_load_acquire(&ring->runner);
	/* Pairs with advance(). */
	running = smp_load_acquire(&ring->ordered.head) == entry && memsc_entry_posted(entry) &&
		  runner;
	if (running)
		memsc_interrupt_send(runner);
	atomic_fetch_andnot(MEMSC_ATTEND_INTERRUPT, &ring->attention);
	spin_unlock_irq(&ring->lock);
	return running;
}

/* For a ring that is dead and has no pool: interrupts whatever call has started. */
void memsc_ordered_abort(struct memsc_ring *ring)
{
	struct task_struct *runner;

	/* Fully ordered: pairs with claim(), and with memsc_notify() after the release. */
	atomic_fetch_or(MEMSC_ATTEND_ABORT, &ring->attention);
	spin_lock_irq(&ring->lock);
	runner = READ_ONCE(ring->runner);
	if (runner)
		memsc_interrupt_send(runner);
	spin_unlock_irq(&ring->lock);
}
