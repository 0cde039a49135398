// SPDX-License-Identifier: GPL-2.0
#include "ordered.h"

#include "call.h"
#include "notify.h"

/* Entries from one ring before the others get their turn. */
#define BUDGET 64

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
	if (canceled(ring))
		return memsc_call_interrupted(call, result);
	return memsc_call_restarts(*result) ? MEMSC_POSTED : MEMSC_DONE;
}

/* Runs the posted entry at the head. False if the stream has not moved on. */
static __always_inline bool run_head(struct memsc_worker *worker, struct memsc_ring *ring)
{
	enum memsc_bounce reason = MEMSC_BOUNCE_INVALID;
	enum memsc_state state = MEMSC_DONE;
	struct memsc_entry *call = &worker->call, *next;
	long result;

	memsc_entry_copy(call, ring->ordered.head);
	next = memsc_ring_entry(ring, call->next);
	if (unlikely(!next))
		goto bounce;
	if (unlikely(call->cancel)) {
		advance(ring, next, MEMSC_CANCELED, MEMSC_CANCELED_EARLY);
		return true;
	}
	if (unlikely(call->flags & ~MEMSC_ORDERED_FLAGS))
		goto bounce;
	reason = memsc_call_check(worker, ring, call) ?: memsc_call_dispatch(worker, call, &result);
	if (unlikely(reason))
		goto bounce;

	if (unlikely(result == -EINTR) || memsc_call_restarts(result)) {
		state = interrupted(worker, ring, call, &result);
		if (state == MEMSC_POSTED)
			return false;
	}
	if (memsc_call_settle(ring->owner) == MEMSC_SIGNALLED && state == MEMSC_DONE)
		state = MEMSC_SIGNALLED;
	if (likely(state != MEMSC_CANCELED))
		WRITE_ONCE(ring->control->served[MEMSC_ORDERED], ++ring->ordered.served);
	advance(ring, next, state, result);
	return true;

bounce:
	memsc_entry_finish(ring->ordered.head, MEMSC_BOUNCED, reason);
	return false;
}

void memsc_ordered_serve(struct memsc_worker *worker, struct memsc_ring *ring)
{
	unsigned int budget = BUDGET;

	if (!claim(ring))
		return;
	while (likely(READ_ONCE(ring->pool) == worker->pool && !memsc_worker_has_chores()) &&
	       memsc_entry_posted(ring->ordered.head) && run_head(worker, ring) && --budget &&
	       memsc_entry_posted(ring->ordered.head))
		/* Its barrier also does for the new head what claim() did for the first. */
		memsc_notify(ring);
	memsc_ordered_release(ring);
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

		if (next && READ_ONCE(head->cancel)) {
			advance(ring, next, MEMSC_CANCELED, MEMSC_CANCELED_EARLY);
			continue;
		}
		if (reason || !next)
			memsc_entry_finish(head, MEMSC_BOUNCED,
					   next ? reason : MEMSC_BOUNCE_INVALID);
		break;
	}
	memsc_ordered_release(ring);
	memsc_hand_back(ring);
	return true;
}

/*
 * Interrupts the worker, if it may be running @entry, whose cancel byte is set; or with NULL
 * whatever it runs, on a dead ring. Otherwise returns false, and the entry has ended or never starts.
 *
 * The worker passes memsc_notify() before its next call. Either this sees that it has moved on, or
 * it sees the attention bit and waits for the lock. So no other call is interrupted by mistake.
 */
bool memsc_ordered_interrupt(struct memsc_ring *ring, struct memsc_entry *entry)
{
	struct task_struct *runner;
	bool running;

	spin_lock_irq(&ring->lock);
	/* Fully ordered: pairs with the barriers in claim() and memsc_notify(). */
	atomic_fetch_or(MEMSC_ATTEND_INTERRUPT, &ring->attention);
	runner = READ_ONCE(ring->runner);
	running = runner && runner != ring->owner;
	/* Pairs with advance(). */
	if (entry && (smp_load_acquire(&ring->ordered.head) != entry || !memsc_entry_posted(entry)))
		running = false;
	if (running)
		memsc_worker_interrupt(runner);
	atomic_fetch_andnot(MEMSC_ATTEND_INTERRUPT, &ring->attention);
	spin_unlock_irq(&ring->lock);
	return running;
}
