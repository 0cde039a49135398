/* SPDX-License-Identifier: MIT */
/* Orphans: descriptors that calls have made, and whose numbers the program will never learn. */
#ifndef MEMSC_API_ORPHANS_H
#define MEMSC_API_ORPHANS_H

#include "ring.h"

/* For a call that is ready, and has failed or will never be collected. */
memsc_hidden void memsc_close_orphans(const struct memsc_ring *ring, int slot);

#endif
