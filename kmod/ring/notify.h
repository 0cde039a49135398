/* SPDX-License-Identifier: GPL-2.0 */
/* How an owner that is not spinning learns that an entry has ended. */
#ifndef MEMSC_NOTIFY_H
#define MEMSC_NOTIFY_H

#include "ring.h"

/* Beside MEMSC_ENTER_WAIT_*: until nobody holds the ordered stream. */
#define MEMSC_WAIT_RELEASE BIT(31)

bool memsc_notify_any_done(struct memsc_ring *ring);
void memsc_notify_ask(struct memsc_ring *ring, unsigned int bit);
void memsc_notify_attend(struct memsc_ring *ring, unsigned int attention);
int memsc_notify_sleep(struct memsc_ring *ring, unsigned int flags, struct memsc_entry *entry,
		       unsigned int state, ktime_t *deadline);
int memsc_notify_set_eventfd(struct memsc_ring *ring, int fd);

/*
 * For a worker that holds the ordered stream and goes straight on to the next entry. A barrier
 * here would wait for the last one's cache line, so memsc_notify_ask() supplies it when needed.
 */
static inline void memsc_notify_in_batch(struct memsc_ring *ring)
{
	unsigned int attention;

	barrier();
	attention = atomic_read_acquire(&ring->attention);
	if (unlikely(attention))
		memsc_notify_attend(ring, attention);
}

/* Follows every other change to an entry's state, and every release of the ordered stream. */
static inline void memsc_notify(struct memsc_ring *ring)
{
	/*
	 * The other side sets its bit, and then after a barrier looks at the entries. So either it
	 * sees the change or this sees the bit.
	 */
	smp_mb();
	memsc_notify_in_batch(ring);
}

#endif
