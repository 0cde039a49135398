/* SPDX-License-Identifier: GPL-2.0 */
/* How an owner that is not spinning learns that an entry has ended. */
#ifndef MEMSC_NOTIFY_H
#define MEMSC_NOTIFY_H

#include "ring.h"

/* Reasons for a worker to do more, after an entry, than write its state. */
#define MEMSC_ATTEND_SLEEPER BIT(0)
#define MEMSC_ATTEND_EVENTFD BIT(1)
#define MEMSC_ATTEND_INTERRUPT BIT(2) /* see memsc_ordered_interrupt() */

/* Beside MEMSC_ENTER_WAIT_*: until nobody holds the ordered stream. */
#define MEMSC_WAIT_RELEASE BIT(31)

void memsc_notify_attend(struct memsc_ring *ring, unsigned int attention);
int memsc_notify_sleep(struct memsc_ring *ring, unsigned int flags, struct memsc_entry *entry,
		       unsigned int state, ktime_t *deadline);
int memsc_notify_set_eventfd(struct memsc_ring *ring, int fd);

/* Follows every change to an entry's state, and every release of the ordered stream. */
static inline void memsc_notify(struct memsc_ring *ring)
{
	unsigned int attention;

	/*
	 * The other side sets its bit, or the control page's @notify, and then after a barrier
	 * looks at the entries. So either it sees the change or this sees the bit.
	 */
	smp_mb();
	attention = atomic_read_acquire(&ring->attention);
	if (unlikely(attention))
		memsc_notify_attend(ring, attention);
}

#endif
