/* SPDX-License-Identifier: MIT */
/* Cancellation. */
#ifndef MEMSC_API_CANCEL_H
#define MEMSC_API_CANCEL_H

#include "ring.h"

/* Returns 0 when the call in @slot is ready, or -errno if the module is unreachable. */
memsc_hidden int memsc_cancel_slot(struct memsc_ring *ring, int slot);

/* For a ring that is about to go. Unless the module is unreachable, no call outlasts this. */
memsc_hidden void memsc_cancel_all(struct memsc_ring *ring);

#endif
