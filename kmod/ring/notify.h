/* SPDX-License-Identifier: GPL-2.0 */
/* How an owner that is not spinning learns that an entry has ended. */
#ifndef MEMSC_NOTIFY_H
#define MEMSC_NOTIFY_H

#include "ring.h"

/* The module's own conditions that end a sleep, beside MEMSC_ENTER_WAIT_*. */
#define MEMSC_WAIT_RELEASE BIT(31) /* nobody holds the ordered stream */
#define MEMSC_WAIT_ADVANCE BIT(30) /* its head has moved past the last entry that ended */
#define MEMSC_WAIT_POSTED BIT(29) /* the entry at its head is posted */
#define MEMSC_WAIT_WAKES BIT(28) /* the control page's @wakes differs from the "slot" */

/* The state of a thread that waits for a worker. The worker counts in the load average instead. */
#define MEMSC_TASK_AWAITS_WORKER (TASK_KILLABLE | TASK_NOLOAD)

void memsc_notify_ask(struct memsc_kring *ring, unsigned int bit);
void memsc_notify_attend(struct memsc_kring *ring, unsigned int attention);
int memsc_notify_sleep(struct memsc_kring *ring, unsigned int flags, unsigned int slot,
		       unsigned int state, ktime_t *deadline);
void memsc_notify_signals(struct memsc_kring *ring, unsigned long signals);
int memsc_notify_set_eventfd(struct memsc_kring *ring, int fd);

/*
 * For a worker that holds the ordered stream and goes straight on to the next entry. A barrier
 * here would wait for the last one's cache line, so memsc_notify_ask() supplies it when needed.
 * True if the ring wanted attention, as a dead one does.
 */
static inline bool memsc_notify_in_batch(struct memsc_kring *ring)
{
	unsigned int attention;

	barrier();
	attention = atomic_read_acquire(&ring->attention);
	if (unlikely(attention))
		memsc_notify_attend(ring, attention);
	return attention;
}

/* Follows every other change to an entry's state, and every release of the ordered stream. */
static inline void memsc_notify(struct memsc_kring *ring)
{
	/*
	 * The other side sets its bit, and then after a barrier looks at the entries. So either it
	 * sees the change or this sees the bit.
	 */
	smp_mb();
	memsc_notify_in_batch(ring);
}

#endif
