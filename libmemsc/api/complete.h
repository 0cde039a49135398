/* SPDX-License-Identifier: MIT */
/* Takes ended entries back from the backend, and makes their calls ready. Nothing here waits. */
#ifndef MEMSC_API_COMPLETE_H
#define MEMSC_API_COMPLETE_H

#include "ring.h"

/* Returns whether the backend had done anything since the last time. This may prepare shots. */
memsc_hidden bool memsc_complete(struct memsc_ring *ring);

/* For one @slot, if it holds an unordered call that has ended. @context is the ring. */
memsc_hidden void memsc_complete_unordered(void *context, unsigned int slot);

#endif
