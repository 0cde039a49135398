/* SPDX-License-Identifier: MIT */
/* Cancellation. */
#ifndef MEMSC_API_CANCEL_H
#define MEMSC_API_CANCEL_H

#include "ring.h"

/* Has the call in @slot end as soon as it can, and does not wait for that. Returns 0 or -errno. */
memsc_hidden int memsc_cancel_begin(struct memsc_ring *ring, int slot);

/* For a ring that is about to go. Unless the module is unreachable, no call outlasts this. */
memsc_hidden void memsc_cancel_all(struct memsc_ring *ring);

#endif
