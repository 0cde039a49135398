/* SPDX-License-Identifier: MIT */
/*
 * Signal masks. A carrier has the mask of the fiber that it runs, and keeps it
 * afterwards, since the next one's is usually the same.
 */
#ifndef MEMSC_MASKS_H
#define MEMSC_MASKS_H

#include "scheduler.h"

/* No thread has it, because SIGKILL cannot be blocked. */
#define UNKNOWN_MASK (~0UL)

/* Returns the kernel thread's old mask. */
memsc_hidden signals_t memsc_mask_change(int how, signals_t signals);

/* For a carrier's scheduler. */
memsc_hidden void memsc_mask_set(struct carrier *carrier, signals_t mask);
memsc_hidden void memsc_mask_block_all(struct carrier *carrier);
/* Closes the mask unless the carrier may keep it while it sleeps. */
memsc_hidden void memsc_mask_review(struct carrier *carrier);

/* For the running fiber. */
memsc_hidden void memsc_mask_refresh(struct memsc_fiber *self);
/* Unblocks what the scheduler has deferred, which the fiber may now take. */
memsc_hidden void memsc_mask_unblock_deferred(struct carrier *carrier);
/* After it has changed its mask. */
memsc_hidden void memsc_mask_changed(struct memsc_fiber *self);
/* Records the main thread's mask. */
memsc_hidden void memsc_mask_note_main(signals_t mask);

#endif
