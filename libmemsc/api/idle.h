/* SPDX-License-Identifier: MIT */
/* An owner that has time to spare makes some sends itself while its workers are behind. */
#ifndef MEMSC_API_IDLE_H
#define MEMSC_API_IDLE_H

#include "ring.h"

/* What an owner may later send itself, for each time that it has had to wait, and at most. */
#define MEMSC_SPARE_SENDS 8
#define MEMSC_MOST_SPARE_SENDS 256

memsc_inline void memsc_idle_note_wait(struct memsc_ring *ring)
{
	if (ring->spare_sends + MEMSC_SPARE_SENDS <= MEMSC_MOST_SPARE_SENDS)
		ring->spare_sends += MEMSC_SPARE_SENDS;
}

/* For a serial call that follows no other. Returns as memsc_make_in_owner() does. */
memsc_hidden bool memsc_idle_try(struct memsc_ring *ring, int sysno, long args[6], long *result);

#endif
