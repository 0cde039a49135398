/* SPDX-License-Identifier: MIT */
/* The part of an exit or exec that makes a ring's stalled calls in its owner's place; see stall.h. */
#ifndef MEMSC_API_UNSTALL_H
#define MEMSC_API_UNSTALL_H

#include "ring.h"

/* Needs the lock of all rings, and drops it during each call. The ring stays listed. */
memsc_hidden void memsc_unstall(struct memsc_ring *ring);

#endif
