// SPDX-License-Identifier: MIT
/*
 * A waker adds to @wakes and then loads @wake_slot. The owner stores that, or asks for the eventfd's
 * signal, and then loads @wakes. All are sequentially consistent, so one side sees the other.
 */
#include "wake.h"

#include <linux/futex.h>

#include "notify.h"
#include "slots.h"

/* In @wakers, which otherwise counts the threads in memsc_ring_wake(). */
#define OWNER_WAITS (1U << 31)

int memsc_ring_wake(struct memsc_ring *ring)
{
	if (!ring)
		return -EINVAL;
	if (__atomic_load_n(&ring->queue.client.epoch, __ATOMIC_RELAXED) != memsc_epoch())
		return -EPERM;
	__atomic_fetch_add(&ring->wakers, 1, __ATOMIC_SEQ_CST);
	if (!__atomic_fetch_add(&ring->wakes, 1, __ATOMIC_SEQ_CST) &&
	    __atomic_load_n(&ring->wake_slot, __ATOMIC_SEQ_CST) != MEMSC_NO_SLOT)
		memsc_notify_signal(ring);
	/* The ring may be freed at once. A futex's wake-up reads no memory. */
	if (__atomic_sub_fetch(&ring->wakers, 1, __ATOMIC_SEQ_CST) == OWNER_WAITS)
		memsc_trap(__NR_futex, &ring->wakers, FUTEX_WAKE_PRIVATE, 1);
	return 0;
}

void memsc_wake_await_wakers(struct memsc_ring *ring)
{
	unsigned int wakers;

	while ((wakers = __atomic_or_fetch(&ring->wakers, OWNER_WAITS, __ATOMIC_SEQ_CST)) !=
	       OWNER_WAITS)
		memsc_trap(__NR_futex, &ring->wakers, FUTEX_WAIT_PRIVATE, wakers, NULL);
	__atomic_fetch_and(&ring->wakers, ~OWNER_WAITS, __ATOMIC_RELAXED);
}

void memsc_wake_end(struct memsc_ring *ring, long result)
{
	memsc_make_ready(ring, ring->wake_slot, result);
	__atomic_store_n(&ring->wake_slot, MEMSC_NO_SLOT, __ATOMIC_SEQ_CST);
}

bool memsc_wake_take(struct memsc_ring *ring)
{
	if (!__atomic_load_n(&ring->wakes, __ATOMIC_SEQ_CST))
		return false;
	memsc_wake_end(ring, (long)__atomic_exchange_n(&ring->wakes, 0, __ATOMIC_SEQ_CST));
	/* The waker may be about to find that no call expects it, and then signals nothing. */
	memsc_notify_ready(ring);
	return true;
}

void memsc_wake_expect(struct memsc_ring *ring, int slot)
{
	/* For memsc_close_orphans(): the result is no descriptor. */
	memsc_entry_at(ring, slot)->nr = __NR_getpid;
	__atomic_store_n(&ring->wake_slot, slot, __ATOMIC_SEQ_CST);
	memsc_wake_take(ring);
}
