/* SPDX-License-Identifier: MIT */
/* Choosing, starting and waking a ring's backend. */
#ifndef MEMSC_API_BACKEND_H
#define MEMSC_API_BACKEND_H

#include "ring.h"

/* Makes the ring's client, with at least @slots. Returns 0 or -errno. */
memsc_hidden int memsc_backend_open(struct memsc_ring *ring, enum memsc_backend backend,
				    unsigned int slots);

/* Ends the ring's fallback, if any, and unmaps its entries. */
memsc_hidden void memsc_backend_close(struct memsc_ring *ring);

/* Has the backend look at the ring. Fails only if the module has become unreachable. */
memsc_hidden int memsc_backend_doorbell(struct memsc_ring *ring);

memsc_hidden struct memsc_counters memsc_backend_counters(const struct memsc_ring *ring);

#endif
