/* SPDX-License-Identifier: MIT */
/* Making, handing over and ending rings, and what a thread's end, exit() and a fork do to them. */
#ifndef MEMSC_API_LIFETIME_H
#define MEMSC_API_LIFETIME_H

#include "ring.h"

extern memsc_hidden __thread struct memsc_ring *memsc_own_ring
	__attribute__((tls_model("initial-exec")));

/* The calling thread's ring, or NULL. A forked child's copy of the pointer does not count. */
memsc_inline struct memsc_ring *memsc_own(void)
{
	struct memsc_ring *ring = memsc_own_ring;

	return memsc_likely(ring && ring->queue.client.epoch == memsc_epoch()) ? ring : NULL;
}

/* Makes sure of memsc_own_ring. Returns 0 or -errno. */
memsc_inline int memsc_need_own(void)
{
	return memsc_likely(memsc_own()) ? 0 : memsc_register();
}

#endif
