/* SPDX-License-Identifier: MIT */
/* The call that expects a wake-up. It has no entry: other threads tell the owner, as a backend would. */
#ifndef MEMSC_API_WAKE_H
#define MEMSC_API_WAKE_H

#include "ring.h"

/* Makes the pending call in @slot such a call. The ring must have its eventfd. */
memsc_hidden void memsc_wake_expect(struct memsc_ring *ring, int slot);

/* For a ring that has such a call. The first makes it ready if it has been woken, and says so. */
memsc_hidden bool memsc_wake_take(struct memsc_ring *ring);
memsc_hidden void memsc_wake_end(struct memsc_ring *ring, long result);

/* For a ring that has none. Waits until no other thread is using its control page or its eventfd. */
memsc_hidden void memsc_wake_await_wakers(struct memsc_ring *ring);

#endif
