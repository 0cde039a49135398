/* SPDX-License-Identifier: GPL-2.0 */
/* The ordered stream. Only the thread that has claimed it reads or ends its entries. */
#ifndef MEMSC_ORDERED_H
#define MEMSC_ORDERED_H

#include <linux/sched/signal.h>

#include "ring/notify.h"

struct memsc_worker;

unsigned int memsc_ordered_serve(struct memsc_worker *worker, struct memsc_kring *ring,
				 unsigned int limit);
bool memsc_ordered_dismiss(struct memsc_kring *ring, enum memsc_bounce reason);
void memsc_ordered_await_head(struct memsc_kring *ring);
bool memsc_ordered_interrupt(struct memsc_kring *ring, struct memsc_entry *entry);
void memsc_ordered_abort(struct memsc_kring *ring);

/* Fully ordered: an entry's cancel byte is read after memsc_ordered_interrupt() can see the claim. */
static __always_inline bool memsc_ordered_claim(struct memsc_kring *ring)
{
	return !cmpxchg(&ring->runner, NULL, current);
}

static __always_inline void memsc_ordered_release(struct memsc_kring *ring)
{
	/* Pairs with the next claim, and with memsc_ordered_waits(). */
	smp_store_release(&ring->runner, NULL);
	memsc_notify(ring);
}

/* Ends @head, the entry at the head, and moves the stream on to @next. */
static __always_inline void memsc_ordered_move(struct memsc_kring *ring, struct memsc_entry *head,
					       struct memsc_entry *next, enum memsc_state state,
					       long result)
{
	WRITE_ONCE(ring->next_head, next);
	memsc_entry_finish(head, state, result);
	/* Pairs with memsc_ordered_interrupt(): an entry that is behind the head has ended. */
	smp_store_release(&ring->ordered.head, next);
}

static __always_inline void memsc_ordered_advance(struct memsc_kring *ring,
						  struct memsc_entry *next, enum memsc_state state,
						  long result)
{
	memsc_ordered_move(ring, ring->ordered.head, next, state, result);
}

/* For a worker. True from the moment at which the owner's exec kills the other threads. */
static inline bool memsc_owner_execs(const struct memsc_kring *ring)
{
	return rcu_access_pointer(ring->owner) == READ_ONCE(current->signal->group_exec_task);
}

#endif
