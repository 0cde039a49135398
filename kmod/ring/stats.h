/* SPDX-License-Identifier: GPL-2.0 */
/* A ring counts its calls in memory that its worker writes anyway. Only a reader adds them up. */
#ifndef MEMSC_STATS_H
#define MEMSC_STATS_H

#include "core/process.h"
#include "ring.h"

void memsc_stats_add_ring(struct memsc_counts *counts, const struct memsc_kring *ring);
void memsc_stats_bounce(struct memsc_kring *ring, unsigned int nr, enum memsc_bounce reason);

/* Two threads serve one stream at once too seldom for a lost count to matter. */
static inline void memsc_stats_batch(struct memsc_stream *stream)
{
	WRITE_ONCE(stream->batches, READ_ONCE(stream->batches) + 1);
}

#endif
