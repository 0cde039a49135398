/* SPDX-License-Identifier: MIT */
/*
 * Signal masks. A carrier has the mask of the fiber that it runs, and keeps it afterwards, since the
 * next one's is usually the same.
 */
#ifndef MEMSC_MASKS_H
#define MEMSC_MASKS_H

#include "carrier.h"

/* These three are for a carrier between two fibers. */
memsc_hidden void memsc_mask_set(struct carrier *carrier, signals_t mask);
memsc_hidden void memsc_mask_block_all(struct carrier *carrier);
/* Blocks all signals, unless the carrier may keep its last fiber's mask while it is idle. */
memsc_hidden void memsc_mask_review(struct carrier *carrier);

/* The rest are for the running fiber. This one reads its mask from the kernel. */
memsc_hidden void memsc_mask_refresh(struct memsc_fiber *self);
/* Unblocks the signals that the carrier has deferred between two fibers. */
memsc_hidden void memsc_mask_unblock_deferred(struct carrier *carrier);
/* Follows a change of the fiber's mask. */
memsc_hidden void memsc_mask_changed(struct memsc_fiber *self);
/* Records the main thread's mask. */
memsc_hidden void memsc_mask_note_main(signals_t mask);

#endif
