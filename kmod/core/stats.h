/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Each process's counts. A ring counts its own calls, in memory that its worker writes anyway, and
 * only a reader adds them up.
 */
#ifndef MEMSC_STATS_H
#define MEMSC_STATS_H

#include <linux/atomic.h>

#include "ring/ring.h"

struct memsc_counts {
	u64 calls;
	u64 batched;
	u64 batches;
	u64 enters;
};

struct memsc_stats {
	u64 since;
	struct memsc_counts dead_rings; /* guarded by the process's lock */
	atomic64_t dead_workers_ns;
	atomic64_t deferred;
	atomic64_t sender_ns;
	atomic64_t bounces[MEMSC_BOUNCE_LIMIT];
};

void memsc_stats_add_ring(struct memsc_counts *counts, const struct memsc_ring *ring);
void memsc_stats_bounce(struct memsc_ring *ring, unsigned int nr, enum memsc_bounce reason);
long memsc_stats_read(struct memsc_stat __user *argument);

/* Two threads serve one stream at once too seldom for a lost count to matter. */
static inline void memsc_stats_batch(struct memsc_stream *stream)
{
	WRITE_ONCE(stream->batches, READ_ONCE(stream->batches) + 1);
}

#endif
