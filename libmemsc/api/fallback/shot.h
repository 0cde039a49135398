/* SPDX-License-Identifier: MIT */
/* Attempts at an entry with MEMSC_ENTRY_SHOT. None blocks. */
#ifndef MEMSC_FALLBACK_SHOT_H
#define MEMSC_FALLBACK_SHOT_H

#include "memsc_abi.h"
#include "transfer.h"

/* @free_buffers is the bitmap in struct memsc_control. */
memsc_hidden enum attempt_outcome memsc_attempt_shot(struct call_attempt *call,
						     struct memsc_entry *entry,
						     __u64 *free_buffers);

static inline void memsc_free_buffer(__u64 *free_buffers, unsigned long buffer)
{
	/* Pairs with the backend that takes the bit, and then writes to the buffer. */
	__atomic_fetch_or(&free_buffers[buffer / 64], 1ULL << (buffer % 64), __ATOMIC_RELEASE);
}

#endif
